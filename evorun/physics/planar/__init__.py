"""The engine for robots that move in a plane."""
