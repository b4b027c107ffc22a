"""What integrators share."""

from evorun.compiler.lanes import Table

EULER, RK4, IMPLICIT_FAST = 0, 1, 3  # as MuJoCo numbers them
# Classical Runge-Kutta: each stage's weight in the step, and how far it moves the next stage's trial.
RK4_STAGES = Table(((1 / 6, 0.5), (1 / 3, 0.5), (1 / 3, 1.0), (1 / 6, 0.0)))
