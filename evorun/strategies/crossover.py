"""Crossover that exchanges whole neurons (after Khadka and Tumer 2018)."""

import torch
from torch import Tensor, nn

from evorun.config.options import Fraction, checked
from evorun.networks.layout import Layout

_LAYERS_WITH_ROWS = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)


@checked
def mlp_crossover(
    parents: Tensor, model: nn.Module, fraction: Fraction = 0.1, generator: torch.Generator | None = None
) -> Tensor:
    """Two children for each adjacent pair of `parents`, whose rows are flat parameters of `model`.

    In each linear or convolutional layer, `fraction` of the output neurons are picked. For each, a coin
    names the child that takes the other parent's weights and bias. The parents stay as they are.
    """
    layout = Layout(model)
    if parents.ndim != 2 or len(parents) % 2 or parents.shape[1] != layout.size:
        raise ValueError(f"parents must have the shape [even number, {layout.size}], not {list(parents.shape)}")
    pairs = parents.reshape(-1, 2, layout.size)
    children = pairs.clone()
    places = {id(parameter): place for place, parameter in enumerate(layout.parameters)}
    of_parents, of_children = layout.split(pairs), layout.split(children)
    for layer in model.modules():
        if isinstance(layer, _LAYERS_WITH_ROWS) and fraction > 0:
            pair, child, row = _pick_neurons(len(pairs), len(layer.weight), fraction, generator)
            for parameter in (layer.weight, layer.bias):
                if (place := places.get(id(parameter))) is not None:  # not if it is absent or frozen
                    of_children[place][pair, child, row] = of_parents[place][pair, 1 - child, row]
    return children.view_as(parents)


def _pick_neurons(
    pairs: int, rows: int, fraction: float, generator: torch.Generator | None
) -> tuple[Tensor, Tensor, Tensor]:
    """Index tensors: each pair's number, the child that takes a row, and distinct rows."""
    count = max(1, round(fraction * rows))
    device = generator.device if generator else None
    picked = torch.rand(pairs, rows, generator=generator, device=device).topk(count).indices
    child = torch.randint(2, (pairs, count), generator=generator, device=device)
    return torch.arange(pairs, device=device)[:, None], child, picked
