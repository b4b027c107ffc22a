"""MuJoCo's step in the lane language. See docs/physics.md."""
