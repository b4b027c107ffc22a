defaults: [local, _self_]

name: ray
