defaults: [game, _self_]

id: othello

tuned:
  self_play_policy: windows
  alphazero:
    policy: {hidden: [128]}
    strategy: {games: 1024, replay_size: 300000, symmetries: [diagonal, half_turn]}
    eval: {every: 10}
    stop: {generations: 30}
