defaults: [adam, _self_]

name: adabelief
adabelief: true
