defaults: [game, _self_]

id: tic_tac_toe

tuned:
  any:
    eval: {every: 10, episodes: 1000, score_episodes: 1000}
    stop: {generations: 250}
  es:
    # A few games a member make a noisy gradient, which favours few parameters and shrinking steps.
    policy: {hidden: [], normalize: true}
    schedule:
      lr: {shape: cosine, generations: 300, final: 0.3}
    eval: {every: 20}
    stop: {generations: 300}
  alphazero:
    env: {opponent: minimax}
    # Much exploration, or rare openings stay blind spots that a perfect opponent finds.
    strategy:
      games: 512
      lockstep: 4
      sampled_moves: 6
      temperature: 4.0
      symmetries: [left_right, diagonal]
      replay_size: 20000
      batch_size: 256
      averaging: 0.9
    eval: {every: 5, episodes: 128, score_episodes: 200}
    stop: {generations: 15}
