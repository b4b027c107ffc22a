defaults: [ranger, _self_]

adabelief: true
gradient_centralization: true
