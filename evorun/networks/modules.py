"""Building a network's torch module, and running one a step at a time."""

import pkgutil

import torch
from torch import nn

from evorun.networks.layout import Layout
from evorun.networks.mlp import MLP
from evorun.networks.mlp_shape import Architecture, ModuleSpec
from evorun.policies.spaces import Vector
from evorun.support.errors import UsageError


def build_module(spec: Architecture | ModuleSpec, key: int = 0, parameters: Vector | None = None) -> nn.Module:
    """In evaluation mode, so that each row's output depends on that row and the parameters alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(key)
        if isinstance(spec, Architecture):
            module = MLP([spec.inputs], spec.outputs, list(spec.hidden), spec.activation, spec.layer_norm)
        else:
            module = pkgutil.resolve_name(spec.target)(spec.input_shape, spec.outputs, **spec.options)
    if parameters is not None:
        Layout(module).write(torch.from_numpy(parameters))
    return module.eval()


def use_exact_convolutions() -> None:
    """On a GPU they would otherwise round to 10 bits, and sum their gradients in an order that varies."""
    torch.backends.cudnn.allow_tf32, torch.backends.cudnn.deterministic = False, True


class TorchNetwork:
    """A module with a `state_size` is recurrent: it takes and returns a state, which starts as zeros."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._module, self._shape, self._outputs = build_module(spec), (1, *spec.input_shape), spec.outputs
        self._layout = Layout(self._module)
        self.reset()

    def load(self, parameters: Vector) -> None:
        self._layout.write(torch.from_numpy(parameters))

    def reset(self) -> None:
        size = getattr(self._module, "state_size", None)
        self._state = torch.zeros(1, size) if size else None

    @torch.inference_mode()
    def forward(self, inputs: Vector) -> Vector:
        batch = torch.tensor(inputs).view(self._shape)
        if self._state is None:
            outputs = self._module(batch)
        else:
            outputs, self._state = self._module(batch, self._state)
        if outputs.shape != (1, self._outputs):
            raise UsageError(f"The policy's network must return [batch, {self._outputs}], not {list(outputs.shape)}.")
        row: Vector = outputs[0].numpy()
        return row
