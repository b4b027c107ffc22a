# Short Pendulum runs, for the search in ../sweeps.md.
env: pendulum
stop: {generations: 100}
eval: {score_episodes: 50}
