"""A module's trainable parameters as one flat float32 vector."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from evorun.compute.arrays import HOST, Array, native

_NUMPYS = (torch.float32, torch.float64)


class Layout:
    def __init__(self, module: nn.Module) -> None:
        self.parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
        if not self.parameters:
            raise ValueError("the module has no trainable parameters to evolve")
        self._sizes = [parameter.numel() for parameter in self.parameters]
        self._shapes = [tuple(parameter.shape) for parameter in self.parameters]
        self._places, self._views = list[int](), list[Array]()
        self.size = sum(self._sizes)
        self.device = str(self.parameters[0].device) if self.parameters[0].is_cuda else HOST

    def read(self) -> Tensor:
        """A copy of the parameters, on the module's GPU if that is CUDA's, and else on the host."""
        return torch.as_tensor(self.values())

    def values(self) -> Array:
        """The same, in the device's own form."""
        if views := self._host_views():
            return np.concatenate(views, dtype=np.float32)
        flat = torch.cat([parameter.detach().flatten() for parameter in self.parameters])
        return native(flat.to(self.device, torch.float32))

    def _host_views(self) -> list[Array]:
        """Of ordinary parameters on the host, which NumPy joins far sooner. They follow a change of storage."""
        if (places := [parameter.data_ptr() for parameter in self.parameters]) != self._places:
            are_plain = all(p.is_cpu and p.dtype in _NUMPYS and p.is_contiguous() for p in self.parameters)
            self._places, self._views = places, [p.detach().numpy().ravel() for p in self.parameters if are_plain]
        return self._views

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_places": [], "_views": []}

    def write(self, vector: Tensor) -> None:
        parts = [vector.view(self._shapes[0])] if len(self._shapes) == 1 else self.split(vector)
        for parameter, values in zip(self.parameters, parts, strict=True):
            parameter.detach().copy_(values.detach())

    def split(self, vectors: Tensor) -> list[Tensor]:
        """Views in the parameters' shapes, after any leading axes."""
        parts = zip(vectors.split_with_sizes(self._sizes, -1), self._shapes, strict=True)
        leading = tuple(vectors.shape)[:-1]
        return [part if len(shape) == 1 else part.view(leading + shape) for part, shape in parts]
