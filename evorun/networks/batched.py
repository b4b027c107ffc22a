"""Many members' networks in one forward pass."""

import torch
from torch import Tensor
from torch.func import functional_call

from evorun.networks.layout import Layout
from evorun.networks.mlp_shape import Architecture, ModuleSpec
from evorun.networks.modules import build_module


class BatchedNetwork:
    def __init__(self, spec: Architecture | ModuleSpec, device: str) -> None:
        self._module = build_module(spec).to(device)
        self._layout, self._state_size = Layout(self._module), getattr(self._module, "state_size", None)
        self._names = [name for name, parameter in self._module.named_parameters() if parameter.requires_grad]
        self._shape = spec.input_shape if isinstance(spec, ModuleSpec) else (spec.inputs,)
        self._call = torch.vmap(lambda parameters, *inputs: functional_call(self._module, parameters, inputs))

    def begin(self, members: Tensor, episodes: int) -> None:
        """Start that many episodes for each row of flat parameters."""
        parts = (part.contiguous() for part in self._layout.split(members))
        self._parameters = dict(zip(self._names, parts, strict=True))
        self._state = members.new_zeros(len(members), episodes, self._state_size) if self._state_size else None

    @torch.no_grad()
    def forward(self, inputs: Tensor) -> Tensor:
        """From [member, episode, input] to [member, episode, output]."""
        inputs = inputs.unflatten(2, self._shape)
        outputs: Tensor
        if self._state is None:
            outputs = self._call(self._parameters, inputs)
        else:
            outputs, self._state = self._call(self._parameters, inputs, self._state)
        return outputs
