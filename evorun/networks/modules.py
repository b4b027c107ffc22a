"""A network's torch module: building it, and running it a step at a time."""

import contextlib
import pkgutil
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from evorun.compute import generators
from evorun.networks.base import Network, Vector
from evorun.networks.layout import Layout
from evorun.support.errors import UsageError


class _OwnGenerator(TorchFunctionMode):
    """For the draws that our networks make, so that no other thread can disturb them."""

    def __init__(self, key: int) -> None:
        super().__init__()
        self._generator = torch.Generator().manual_seed(key)

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_draw = function is torch.randn or "generator" in (kwargs or {})
        return function(*args, **(kwargs or {}) | ({"generator": self._generator} if is_draw else {}))


@contextlib.contextmanager
def _global_generator(key: int) -> Iterator[None]:
    with generators.in_use, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(key)
        yield


def build_module(network: Network, key: int = 0, parameters: Vector | None = None) -> nn.Module:
    """In evaluation mode, so that each row's output depends on that row and the parameters alone."""
    kind = pkgutil.resolve_name(network.target)
    with _OwnGenerator(key) if network.target.startswith("evorun.") else _global_generator(key):
        module: nn.Module = kind(network.input_shape, network.outputs, **network.options)
    if parameters is not None:
        Layout(module).write(torch.from_numpy(parameters))
    return module.eval()


class Step(nn.Module):
    """Any network as one map from flat inputs and a state to outputs and the next state. The state may be empty."""

    def __init__(self, network: Network, parameters: Vector | None = None) -> None:
        super().__init__()
        self.module, self._shape = build_module(network, parameters=parameters), network.input_shape
        self.state_size: int = getattr(self.module, "state_size", None) or 0

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        inputs = inputs.view(inputs.shape[0], *self._shape)
        return self.module(inputs, state) if self.state_size else (self.module(inputs), state)


def measure(network: Network) -> tuple[int, int]:
    """Its parameters and its state. Ours take no memory for that, so one that cannot fit is refused and not tried."""
    with torch.device("meta") if network.target.startswith("evorun.") else contextlib.nullcontext():
        step = Step(network)
    return Layout(step).size, step.state_size


class TorchRunner:
    def __init__(self, network: Network) -> None:
        self._step, self._outputs = Step(network), network.outputs
        self._layout = Layout(self._step)
        self.reset()

    def load(self, parameters: Vector) -> None:
        self._layout.write(torch.from_numpy(parameters))

    def reset(self) -> None:
        self._state = torch.zeros(1, self._step.state_size)

    @torch.inference_mode()
    def forward(self, inputs: Vector) -> Vector:
        outputs, self._state = self._step.forward(torch.tensor(inputs[None]), self._state)
        if outputs.shape != (1, self._outputs):
            raise UsageError(f"The policy's network must return [batch, {self._outputs}], not {list(outputs.shape)}.")
        return outputs[0].numpy()


class BatchRunner:
    """One member's network for many episodes, each with its own state."""

    def __init__(self, network: Network, parameters: Vector) -> None:
        self._step = Step(network, parameters)
        self._state: Tensor | None = None

    def reset(self, ended: ArrayLike | None) -> None:
        if ended is None or self._state is None or not self._step.state_size:
            self._state = None
        elif np.shape(ended) != (len(self._state),) or not np.isin(ended, (0, 1)).all():
            raise UsageError(f"reset takes a flag for each of the batch's {len(self._state)} rows, and not {ended}.")
        else:
            self._state = self._state.masked_fill(torch.tensor(np.asarray(ended, bool))[:, None], 0)

    @torch.no_grad()
    def forward(self, inputs: Vector) -> Vector:
        if self._state is None or not self._step.state_size:
            self._state = torch.zeros(len(inputs), self._step.state_size)
        if len(inputs) != len(self._state):
            raise UsageError(
                f"This policy remembers {len(self._state)} episodes, and got {len(inputs)}. Call reset() first."
            )
        outputs, self._state = self._step.forward(torch.from_numpy(np.ascontiguousarray(inputs)), self._state)
        return outputs.numpy()
