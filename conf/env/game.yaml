# Any two-player OpenSpiel game, and the base of the game presets.
defaults:
  - override /strategy: alphazero

opponent: random

tuned:
  any:
    policy: {normalize: false}
    rollout: {episodes: 16}
    eval: {episodes: 256, score_episodes: 200}
  alphazero:
    env: {opponent: "mcts:50"}
    policy: {hidden: [128, 128], activation: relu}
    eval: {every: 2, episodes: 32, score_episodes: 100}
    stop: {generations: 50}
