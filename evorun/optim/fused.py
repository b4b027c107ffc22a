"""The whole step of Ranger or Adam-delta in one pass over memory."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from evorun.compiler.cache import Kernel, by_address, load_kernel
from evorun.compiler.lanes import Doubles, Floats, Lanes, Zero, inlined, load, sqrt, store, where
from evorun.compute.threads import split_over_threads

FUSED_FROM = 2**14  # elements that step together; fewer gain too little to be worth a compilation
_WORTH_A_THREAD = 2**18
_WIDTH = 8


class Move(NamedTuple):
    """The parameters lose rate·m / (root_scale·√v + eps), or only rate·m if `root_scale` is 0."""

    beta1: float
    beta2: float
    eps: float
    rate: float
    root_scale: float = 1.0
    nesterov: bool = False
    adabelief: bool = False
    slow_share: float = -1.0  # if not negative, the slow weights go so far toward the new ones, and replace them


def can_fuse(tensors: Sequence[Tensor]) -> bool:
    dtype, shape = tensors[0].dtype, tensors[0].shape
    alike = all(t.is_cpu and t.dtype is dtype and t.is_contiguous() and t.shape == shape for t in tensors)
    return alike and dtype in (torch.float32, torch.float64)


def fused_step(tensors: Sequence[Tensor], move: Move) -> None:
    """They are the gradient, the two moments, the parameter, and the slow weights if the move has a share for them."""
    grad, *changed = tensors
    kernel, size = _kernel_for(grad.dtype), grad.numel()
    addresses = [tensor.data_ptr() for tensor in tensors] + [0] * (move.slow_share < 0)
    if size < 2 * _WORTH_A_THREAD:
        kernel(*addresses, 0, size, *move)
    else:
        threads = min(torch.get_num_threads(), size // _WORTH_A_THREAD)
        split_over_threads(lambda start, stop: kernel(*addresses, start, stop, *move), size, threads)
    torch.autograd.graph.increment_version(changed)


def prepare_for(optimizer: Any) -> None:
    """Compile now what its first step might."""
    parameters = optimizer.param_groups[0]["params"] if getattr(optimizer, "fuses", False) else ()
    if sum(parameter.numel() for parameter in parameters if parameter.is_cpu) >= FUSED_FROM:
        _kernel_for(torch.float32)


@functools.cache
def _kernel_for(dtype: torch.dtype) -> Any:
    return by_address(load_kernel(optimizer_kernel, str(dtype).removeprefix("torch.")))


def optimizer_kernel(dtype: str) -> Kernel:
    many, one, tiny = Zero(dtype, _WIDTH), Zero(dtype, 1), float(np.finfo(dtype).tiny)

    @inlined
    def flushed(moment: Lanes) -> Lanes:
        """A dead neuron's moments would else stay subnormal for ever, which some processors are very slow with."""
        return where(abs(moment) < tiny, 0.0, moment)

    @inlined
    def update(like: Lanes, arrays: Any, at: int, move: Move) -> None:
        grad, means, squares, parameters, slow = arrays
        g = load(like, grad, at)
        m = move.beta1 * load(like, means, at) + (1.0 - move.beta1) * g
        surprise = g - m if move.adabelief else g
        v = move.beta2 * load(like, squares, at) + (1.0 - move.beta2) * surprise * surprise
        if move.adabelief:
            v += move.eps
        store(means, at, flushed(m))
        store(squares, at, flushed(v))
        direction = move.beta1 * m + (1.0 - move.beta1) * g if move.nesterov else m
        if move.root_scale:
            direction /= move.root_scale * sqrt(v) + move.eps
        moved = load(like, parameters, at) - move.rate * direction
        if move.slow_share >= 0.0:
            moved = load(like, slow, at) + move.slow_share * (moved - load(like, slow, at))
            store(slow, at, moved)
        store(parameters, at, moved)

    def step(
        grad: Floats,
        means: Floats,
        squares: Floats,
        parameters: Floats,
        slow: Floats,
        start: int,
        stop: int,
        beta1: float,
        beta2: float,
        eps: float,
        rate: float,
        root_scale: float,
        nesterov: int,
        adabelief: int,
        slow_share: float,
    ) -> None:
        arrays, rest = (grad, means, squares, parameters, slow), stop - (stop - start) % _WIDTH
        move = Move(beta1, beta2, eps, rate, root_scale, nesterov != 0, adabelief != 0, slow_share)
        for at in range(start, rest, _WIDTH):
            update(many, arrays, at, move)
        for at in range(rest, stop):
            update(one, arrays, at, move)

    if dtype == "float64":
        step.__annotations__.update(dict.fromkeys(("grad", "means", "squares", "parameters", "slow"), Doubles))
    return step
