"""Runs: the one loop, its folder and its checkpoints."""
