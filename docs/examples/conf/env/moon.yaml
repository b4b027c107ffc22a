defaults: [pendulum, _self_]

kwargs: {g: 1.62}
