env:
  name: gym
  id: ale_py:ALE/Pong-v5
  kwargs: {frameskip: 1}  # AtariPreprocessing skips the frames instead
  reuse: true  # a seeded reset loads the game anew anyway
  wrappers:
    - gymnasium.wrappers.AtariPreprocessing
    - {_target_: gymnasium.wrappers.FrameStackObservation, stack_size: 4}
policy: conv
strategy: {population: 32, sigma: 0.02, noise: table}
optimizer: {lr: 0.01}
eval: {episodes: 4, score_episodes: 4}
