defaults: [game, _self_]

id: connect_four
kwargs: {egocentric_obs_tensor: true}  # planes by whose turn it is, so one network serves both seats

tuned:
  self_play_policy: windows
  alphazero:
    env: {opponent: "mcts:1000"}
    strategy: {games: 2048, lockstep: 16, symmetries: [left_right], replay_size: 400000, averaging: 0.995}
    eval: {every: 20, episodes: 32}
    stop: {generations: 80}
