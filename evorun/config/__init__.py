"""The configuration: composing it with Hydra, checking it, and building objects from it."""
