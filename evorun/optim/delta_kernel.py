"""Adam-delta's whole step in one pass over memory."""

from evorun.compiler.cache import Kernel
from evorun.compiler.lanes import Doubles, Floats, Zero, load, sqrt, store

WIDTH = 8


def adam_delta_kernel(dtype: str, nesterov: bool) -> Kernel:
    zero = Zero(dtype, WIDTH)

    def step(
        grad: Floats,
        first_moment: Floats,
        second_moment: Floats,
        target: Floats,
        first_vector: int,
        end_vector: int,
        step_size: float,
        beta1: float,
        beta2: float,
        eps: float,
    ) -> None:
        for vector in range(first_vector, end_vector):
            at = vector * WIDTH
            g = load(zero, grad, at)
            m = beta1 * load(zero, first_moment, at) + (1.0 - beta1) * g
            v = beta2 * load(zero, second_moment, at) + (1.0 - beta2) * g * g
            store(first_moment, at, m)
            store(second_moment, at, v)
            direction = beta1 * m + (1.0 - beta1) * g if nesterov else m
            store(target, at, load(zero, target, at) - step_size * direction / (sqrt(v) + eps))

    if dtype == "float64":
        step.__annotations__.update(dict.fromkeys(("grad", "first_moment", "second_moment", "target"), Doubles))
    return step
