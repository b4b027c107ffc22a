# What all arms of ../../study.md share. The rest is each task's preset.
defaults:
  - _self_
  - override hydra/launcher: joblib

policy: {hidden: [16]}
strategy: {population: 64}
eval: {every: 10, episodes: 16, score_episodes: 10}
stop: {steps: 1e7}
