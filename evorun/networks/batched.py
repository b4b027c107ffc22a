"""Many members' networks in one forward pass."""

import torch
from torch import Tensor
from torch.func import functional_call

from evorun.networks.base import Network
from evorun.networks.layout import Layout
from evorun.networks.modules import Step


class BatchedNetwork:
    def __init__(self, network: Network, device: str) -> None:
        step = Step(network).to(device)
        self._layout, self._state_size = Layout(step), step.state_size
        self._names = [name for name, parameter in step.named_parameters() if parameter.requires_grad]
        self._call = torch.vmap(lambda parameters, *inputs: functional_call(step, parameters, inputs))

    def begin(self, members: Tensor, episodes: int) -> None:
        """Start that many episodes for each row of flat parameters."""
        parts = (part.contiguous() for part in self._layout.split(members))
        self._parameters = dict(zip(self._names, parts, strict=True))
        self._state = members.new_zeros(len(members), episodes, self._state_size)

    @torch.no_grad()
    def forward(self, inputs: Tensor) -> Tensor:
        """From [member, episode, input] to [member, episode, output]."""
        outputs, self._state = self._call(self._parameters, inputs, self._state)
        return outputs
