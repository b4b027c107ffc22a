defaults: [adam, _self_]

adabelief: true
