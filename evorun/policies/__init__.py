"""From observations to actions: a normalizer, a network, and the mapping to actions."""
