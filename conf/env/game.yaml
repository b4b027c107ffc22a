# Any two-player OpenSpiel game, and the base of the game presets, whose `tuned` settings go on top of `base`.
defaults: [gym, _self_]

name: game
opponent: random
default_choices: {strategy: alphazero}

base:
  any:
    policy: {normalize: false}
    rollout: {episodes: 16}
    eval: {episodes: 256, score_episodes: 200}
  alphazero:
    env: {opponent: "mcts:50"}
    policy: {hidden: [128, 128], activation: relu}
    eval: {every: 2, episodes: 32, score_episodes: 100}
    stop: {generations: 50}
