defaults: [gym, _self_]

name: pendulum
id: Pendulum-v1

tuned:
  any:
    policy: {hidden: [16]}
    strategy: {population: 256}
    rollout: {episodes: 8}
    eval: {episodes: 256}
    stop: {generations: 500}
