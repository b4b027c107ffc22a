"""A policy as one file that needs neither evorun nor Gymnasium: raw observations in, valid actions out."""

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from gymnasium import Space, spaces
from torch import Tensor, nn

from evorun.networks.modules import Step
from evorun.policies.actions import decoder, masked
from evorun.policies.normalizer import made_finite, standardized
from evorun.policies.policy import Policy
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


class _Exported(nn.Module):
    shift: Tensor
    scale: Tensor

    def __init__(self, policy: Policy, mask_name: str) -> None:
        super().__init__()
        spec = self._spec = policy.spec
        self._mask_name = mask_name
        self.network = Step(spec.network, policy.parameters).requires_grad_(False)
        self.register_buffer("shift", torch.tensor(policy.normalizer.shift))
        self.register_buffer("scale", torch.tensor(policy.normalizer.scale))
        self.register_buffer("mixing", torch.tensor(policy.normalizer.mixing) if spec.whiten else None)
        self._observations = dict(_parts(spec.observation_space, "observation"))
        actions = dict(_parts(spec.action_space, "action"))
        self._decode, self._outputs = decoder(spaces.Tuple(actions.values()), torch), spaces.flatdim(spec.action_space)

        self.input_shapes = {name: space.shape or () for name, space in self._observations.items()}
        self.output_names = list(actions)
        if spec.masked:
            self.input_shapes[mask_name] = (self._outputs,)
        if self.network.state_size:
            self.input_shapes["state"] = (self.network.state_size,)
            self.output_names.append("next_state")

    def forward(self, *tensors: Tensor) -> Tensor | tuple[Tensor, ...]:
        given = dict(zip(self.input_shapes, tensors, strict=True))
        inputs = torch.cat([_encoded(space, given[name]) for name, space in self._observations.items()], dim=1)
        inputs = made_finite((inputs[:, list(self._spec.reads)] if self._spec.reads else inputs) - self.shift)
        inputs = standardized(inputs, self.scale, self.mixing) if self._spec.normalize else inputs
        outputs, state = self.network(inputs, given.get("state"))
        outputs = outputs[:, : self._outputs]  # a self-play network's value comes after
        outputs = masked(outputs, given[self._mask_name] > 0) if self._spec.masked else outputs
        results = (*self._decode(outputs), state)[: len(self.output_names)]
        return results[0] if len(results) == 1 else results


def export_policy(policy: Policy, mask_name: str, out: Path) -> tuple[dict[str, tuple[int, ...]], list[str]]:
    """Returns the inputs' shapes after the batch axis, and the outputs' names."""
    if out.suffix not in (".onnx", ".pt2"):
        raise UsageError(f"Cannot tell the format of {out}. End its name with .onnx or .pt2.")
    if out.suffix == ".onnx":
        require_extra("onnx", "onnx", "onnxscript")
    module, batch = _Exported(policy, mask_name).eval(), torch.export.Dim("batch")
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
