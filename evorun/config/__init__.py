"""The schema of a configuration, and composing one with Hydra. It builds nothing."""
