"""Simulators in the lane language. Those in the subpackages reproduce the module of the same name in gymnasium.envs."""
