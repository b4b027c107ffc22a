defaults: [game, _self_]

id: breakthrough

tuned:
  self_play_policy: windows
  alphazero:
    policy: {hidden: [128]}
    strategy: {games: 512, lockstep: 4, replay_size: 100000, symmetries: [left_right]}
    eval: {every: 10}
    stop: {generations: 40}
