"""A policy as one file that needs neither evorun nor Gymnasium: raw observations in, valid actions out."""

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from torch import Tensor, nn

from evorun.networks.mlp_shape import ModuleSpec
from evorun.networks.modules import build_module
from evorun.policies.masks import MASK_KEY
from evorun.policies.normalizer import CLIP, HUGE
from evorun.policies.policy import Policy
from evorun.policies.spaces import LOWEST_OUTPUT, action_decoder, box_mapping
from evorun.support.errors import RunError, UsageError, require_extra
from evorun.support.files import write_atomically

_EXAMPLE_BATCH = 2  # with 1, torch.export would fix the batch's size


def _parts(space: Space[Any], name: str) -> Iterator[tuple[str, Space[Any]]]:
    """A `Dict` or `Tuple` becomes one tensor for each space in it, in Gymnasium's order."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces):
            yield from _parts(part, f"{name}.{key}")
    else:
        yield name, space


def _choices(space: Space[Any]) -> list[tuple[int, int]]:
    """The first value and the count, for each choice in a discrete space."""
    if isinstance(space, spaces.MultiDiscrete):
        return list(zip(space.start.ravel().tolist(), space.nvec.ravel().tolist(), strict=True))
    return [(int(space.start), int(space.n))] if isinstance(space, spaces.Discrete) else []


def _encoded(space: Space[Any], observation: Tensor) -> Tensor:
    flat = observation.reshape(observation.shape[0], -1)
    one_hot = [
        flat[:, i, None] == torch.arange(start, start + n).float() for i, (start, n) in enumerate(_choices(space))
    ]
    return torch.cat(one_hot, dim=1).float() if one_hot else flat


def _decoded(space: Space[Any], outputs: Tensor) -> Tensor:
    if isinstance(space, spaces.Box):
        centre, reach, low, high = map(torch.tensor, box_mapping(space))
        action = centre + reach * outputs
        action = action.where(action > low, low).minimum(high)  # NaN becomes `low`
        action = action if np.issubdtype(space.dtype, np.floating) else action.round()
    elif choices := _choices(space):
        groups = zip(outputs.split([n for _, n in choices], dim=1), choices, strict=True)
        action = torch.stack([group.argmax(dim=1) + start for group, (start, _) in groups], dim=1)
    else:
        action = outputs > 0
    return action.to(getattr(torch, str(space.dtype))).reshape(outputs.shape[0], *space.shape or ())


class _Exported(nn.Module):
    shift: Tensor
    scale: Tensor

    def __init__(self, policy: Policy, is_game: bool) -> None:
        super().__init__()
        spec, architecture = policy.spec, policy.spec.architecture
        self.network = build_module(architecture, parameters=policy.parameters).requires_grad_(False)
        self._shape = architecture.input_shape if isinstance(architecture, ModuleSpec) else (architecture.inputs,)
        self.register_buffer("shift", torch.tensor(policy.normalizer.shift))
        self.register_buffer("scale", torch.tensor(policy.normalizer.scale))
        self._normalize = spec.normalize
        self._observations = dict(_parts(spec.observation_space, "observation"))
        self._actions = dict(_parts(spec.action_space, "action"))
        self._sizes = [action_decoder(space).size for space in self._actions.values()]

        self.input_shapes = {name: space.shape or () for name, space in self._observations.items()}
        self.output_names = list(self._actions)
        self._mask_name = "legal" if is_game else MASK_KEY
        if spec.masked:
            self.input_shapes[self._mask_name] = (sum(self._sizes),)
        if state_size := getattr(self.network, "state_size", None):
            self.input_shapes["state"] = (state_size,)
            self.output_names.append("next_state")

    def forward(self, *tensors: Tensor) -> Tensor | tuple[Tensor, ...]:
        given = dict(zip(self.input_shapes, tensors, strict=True))
        inputs = torch.cat([_encoded(space, given[name]) for name, space in self._observations.items()], dim=1)
        inputs = torch.where(inputs.isnan(), self.shift, inputs.clamp(-HUGE, HUGE))
        if self._normalize:
            inputs = ((inputs - self.shift) * self.scale).clamp(-CLIP, CLIP)
        inputs = inputs.reshape(inputs.shape[0], *self._shape)
        outputs, *next_state = self.network(inputs, given["state"]) if "state" in given else (self.network(inputs),)
        outputs = outputs[:, : sum(self._sizes)]  # a self-play network's value comes after
        if self._mask_name in given:
            outputs = outputs.where(outputs > float(LOWEST_OUTPUT), float(LOWEST_OUTPUT))
            outputs = outputs.where(given[self._mask_name] > 0, -torch.inf)
        parts = zip(self._actions.values(), outputs.split(self._sizes, dim=1), strict=True)
        results = (*(_decoded(space, part) for space, part in parts), *next_state)
        return results[0] if len(results) == 1 else results


def export_policy(policy: Policy, is_game: bool, out: Path) -> tuple[dict[str, tuple[int, ...]], list[str]]:
    """Returns the inputs' shapes after the batch axis, and the outputs' names."""
    if out.suffix not in (".onnx", ".pt2"):
        raise UsageError(f"Cannot tell the format of {out}. End its name with .onnx or .pt2.")
    if out.suffix == ".onnx":
        require_extra("onnx", "onnx", "onnxscript")
    module, batch = _Exported(policy, is_game).eval(), torch.export.Dim("batch")
    examples = tuple(torch.zeros(_EXAMPLE_BATCH, *shape) for shape in module.input_shapes.values())
    try:
        with _exporters_quiet():
            program = torch.export.export(module, examples, dynamic_shapes=(tuple({0: batch} for _ in examples),))
            content = _onnx_bytes(program, module) if out.suffix == ".onnx" else _pt2_bytes(program)
    except RuntimeError as error:
        raise RunError(f"torch cannot export this policy's network: {error}") from error
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, content)
    return module.input_shapes, module.output_names


def _onnx_bytes(program: Any, module: _Exported) -> bytes:
    names = {"input_names": list(module.input_shapes), "output_names": module.output_names}
    converted: Any = torch.onnx.export(program, verbose=False, **names)  # type: ignore[arg-type]
    for node in converted.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this computer's paths in them
    return bytes(converted.model_proto.SerializeToString())


def _pt2_bytes(program: Any) -> bytes:
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # it has this computer's paths in it
    buffer = io.BytesIO()
    torch.export.save(program, buffer)
    return buffer.getvalue()


@contextlib.contextmanager
def _exporters_quiet() -> Iterator[None]:
    """They warn of their own deprecations, and of optional libraries that no policy uses."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
