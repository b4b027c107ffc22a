defaults: [game, _self_]

id: connect_four
kwargs: {egocentric_obs_tensor: true}  # the mover's pieces come first, so one network serves both seats

tuned:
  alphazero:
    env: {opponent: "mcts:1000"}
    strategy: {simulations: 48, replay_size: 100000}
    eval: {every: 10, episodes: 64}
    stop: {generations: 40}
