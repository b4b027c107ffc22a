defaults: [ranger, _self_]

name: ranger_plus
adabelief: true
gradient_centralization: true
