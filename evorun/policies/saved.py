"""A policy as checkpoints hold it: tensors and plain data only."""

from typing import Any

import torch

from evorun.compute.arrays import HOST, placed
from evorun.networks.mlp_shape import Architecture, ModuleSpec
from evorun.policies import spaces
from evorun.policies.normalizer import Normalizer
from evorun.policies.policy import Policy, PolicySpec


def describe_spec(spec: PolicySpec) -> dict[str, Any]:
    return {
        "observation_space": spaces.describe(spec.observation_space),
        "action_space": spaces.describe(spec.action_space),
        "architecture": spec.architecture._asdict(),
        "normalize": spec.normalize,
        "masked": spec.masked,
    }


def pack_normalizer(normalizer: Normalizer) -> dict[str, Any]:
    mean, variance = torch.as_tensor(normalizer.mean), torch.as_tensor(normalizer.variance)
    return {"count": int(normalizer.count), "mean": mean, "variance": variance}


def unpack_normalizer(saved: dict[str, Any]) -> Normalizer:
    return Normalizer(saved["count"], placed(saved["mean"], HOST), placed(saved["variance"], HOST))


def unpack_policy(saved: dict[str, Any]) -> Policy:
    described = saved["spec"]
    spec = PolicySpec(
        spaces.restore(described["observation_space"]),
        spaces.restore(described["action_space"]),
        (ModuleSpec if "target" in described["architecture"] else Architecture)(**described["architecture"]),
        described["normalize"],
        described["masked"],
    )
    return Policy(spec, placed(saved["parameters"], HOST), unpack_normalizer(saved["normalizer"]))
