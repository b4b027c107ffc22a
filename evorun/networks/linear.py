"""Training our MLPs on oneDNN's products. Torch's usual ones take twice as long on an AMD processor with AVX-512."""

from typing import Any

import torch
from torch import Tensor, nn

from evorun.networks.mlp import MLP
from evorun.networks.windows import Windows


def outputs_of(module: nn.Module, inputs: Tensor) -> Tensor:
    """As `module(inputs)`, for batches of some hundred rows."""
    if type(module) not in (MLP, Windows) or not (inputs.is_cpu and torch.backends.mkldnn.is_available()):
        return torch.as_tensor(module(inputs))
    for part in module.children():
        inputs = _Linear.apply(inputs, part.weight, part.bias) if isinstance(part, nn.Linear) else part(inputs)
    return inputs


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(inputs, weight)
        return _linear(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        (inputs, weight), (gradient,) = context.saved_tensors, gradients
        of_inputs = _linear(gradient, weight.T) if context.needs_input_grad[0] else None
        gradient, inputs = gradient.flatten(0, -2), inputs.flatten(0, -2)
        return of_inputs, _linear(gradient.T, inputs.T), gradient.sum(0)


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return outputs
