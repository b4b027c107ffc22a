defaults: [game, _self_]

name: tic_tac_toe
id: tic_tac_toe

tuned:
  any:
    stop: {generations: 100}
  alphazero:
    env: {opponent: minimax}
    strategy: {sampled_moves: 4, temperature: 2.0, replay_size: 20000}
    eval: {every: 5, episodes: 96, score_episodes: 200}
    stop: {generations: 40}
