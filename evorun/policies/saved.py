"""A policy as checkpoints hold it: tensors and plain data only."""

from dataclasses import asdict
from typing import Any

import torch

from evorun.compute.arrays import HOST, placed
from evorun.networks.kinds import network_of
from evorun.policies import spaces
from evorun.policies.normalizer import Normalizer
from evorun.policies.policy import Policy, PolicySpec
from evorun.policies.whitening import Whitening


def pack_policy(spec: dict[str, Any], parameters: torch.Tensor, normalizer: Normalizer) -> dict[str, Any]:
    """`spec` is from `describe_spec`."""
    mean, variance = torch.as_tensor(normalizer.mean), torch.as_tensor(normalizer.variance)
    statistics = {"count": int(normalizer.count), "mean": mean, "variance": variance}
    if normalizer.whitening:
        statistics["whitening"] = list(map(torch.as_tensor, normalizer.whitening))
    return {"spec": spec, "parameters": parameters, "normalizer": statistics}


def describe_spec(spec: PolicySpec) -> dict[str, Any]:
    return {
        "observation_space": spaces.describe(spec.observation_space),
        "action_space": spaces.describe(spec.action_space),
        "architecture": asdict(spec.network),
        "normalize": spec.normalize,
        "masked": spec.masked,
        **({"reads": list(spec.reads)} if spec.reads else {}),
    }


def unpack_normalizer(saved: dict[str, Any]) -> Normalizer:
    whitening = Whitening(*(placed(part, HOST) for part in saved["whitening"])) if "whitening" in saved else None
    return Normalizer(saved["count"], placed(saved["mean"], HOST), placed(saved["variance"], HOST), whitening)


def unpack_policy(saved: dict[str, Any]) -> Policy:
    described = saved["spec"]
    spec = PolicySpec(
        spaces.restore(described["observation_space"]),
        spaces.restore(described["action_space"]),
        network_of(**described["architecture"]),
        described["normalize"],
        described["masked"],
        tuple(described.get("reads", ())) or None,
        "whitening" in saved["normalizer"],
    )
    return Policy(spec, placed(saved["parameters"], HOST), unpack_normalizer(saved["normalizer"]))
