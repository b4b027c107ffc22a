# Short Pendulum runs, for the search in ../sweeps.md.
env: pendulum
stop: {generations: 100}
