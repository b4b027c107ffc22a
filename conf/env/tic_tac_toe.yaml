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
    strategy: {root_noise: 0.5, exploration: 2.5, sampled_moves: 6, temperature: 2.0, search_value_share: 0.9}
    eval: {every: 5, episodes: 128, score_episodes: 200}
    stop: {generations: 20}
