"""A module's trainable parameters as one flat float32 vector."""

import torch
from torch import Tensor, nn

from evorun.compute.arrays import HOST


class Layout:
    def __init__(self, module: nn.Module) -> None:
        self.parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
        if not self.parameters:
            raise ValueError("the module has no trainable parameters to evolve")
        self._sizes = [parameter.numel() for parameter in self.parameters]
        self.size = sum(self._sizes)
        self.device = str(self.parameters[0].device) if self.parameters[0].is_cuda else HOST

    @torch.no_grad()
    def read(self) -> Tensor:
        """A copy of the parameters, on the module's GPU if that is CUDA's, and else on the host."""
        return torch.cat([parameter.flatten() for parameter in self.parameters]).to(self.device, torch.float32)

    @torch.no_grad()
    def write(self, vector: Tensor) -> None:
        for parameter, values in zip(self.parameters, self.split(vector), strict=True):
            parameter.copy_(values)

    def split(self, vectors: Tensor) -> list[Tensor]:
        """Views in the parameters' shapes, after any leading axes."""
        parts = zip(vectors.split_with_sizes(self._sizes, -1), self.parameters, strict=True)
        return [part if p.ndim == 1 else part.view((*vectors.shape[:-1], *p.shape)) for part, p in parts]
