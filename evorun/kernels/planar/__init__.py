"""MuJoCo's step for a planar robot, and Gymnasium's locomotion tasks on it. See docs/physics.md."""
