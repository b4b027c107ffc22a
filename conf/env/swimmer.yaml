defaults: [gym, _self_]

name: swimmer
id: Swimmer-v5

tuned:
  any:
    policy: {hidden: []}
    rollout: {survival_weight: 0}
    eval: {every: 20, episodes: 32, score_episodes: 10}
    stop: {generations: null, steps: 1e8}
