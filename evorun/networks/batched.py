"""Many members' networks in one forward pass."""

import torch
from torch.func import functional_call

from evorun.compute.arrays import HOST, Array, placed
from evorun.networks.base import Network
from evorun.networks.layout import Layout
from evorun.networks.modules import Step
from evorun.support.errors import Unsupported


class BatchedNetwork:
    """Raises `Unsupported` for a network that cannot be batched."""

    def __init__(self, network: Network, device: str) -> None:
        step = Step(network).to(device)
        self._layout, self._state_size = Layout(step), step.state_size
        self._names = [name for name, parameter in step.named_parameters() if parameter.requires_grad]
        self._call = torch.vmap(lambda parameters, *inputs: functional_call(step, parameters, inputs))
        try:
            self.begin(torch.zeros(2, network.size, device=device), 1)
            self.forward(torch.zeros(2, network.inputs))
        except RuntimeError as error:
            raise Unsupported(f"the network fails under torch.vmap ({str(error).splitlines()[0]})") from error

    def begin(self, members: Array, episodes: int) -> None:
        """Start that many episodes for each row of flat parameters."""
        members = torch.as_tensor(members)
        parts = (part.contiguous() for part in self._layout.split(members))
        self._parameters = dict(zip(self._names, parts, strict=True))
        self._state = members.new_zeros(len(members), episodes, self._state_size)

    @torch.no_grad()
    def forward(self, inputs: Array) -> Array:
        """Both its inputs and its outputs are on the host, with a row for each episode."""
        batch = torch.as_tensor(inputs, device=self._state.device).unflatten(0, self._state.shape[:2])
        outputs, self._state = self._call(self._parameters, batch.contiguous(), self._state)
        return placed(outputs.flatten(0, 1), HOST)
