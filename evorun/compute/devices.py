"""From a device's name to one that is there."""

import torch

from evorun.compute.arrays import HOST
from evorun.config.options import DEVICE_NAME
from evorun.support.errors import UsageError, require_extra


def usable_device(name: str, setting: str = "device=") -> str:
    """`cpu` or `cuda:N`. `setting` is how the user has asked for it."""
    if not DEVICE_NAME.fullmatch(name):
        raise UsageError(f"There is no {setting}{name}. Use cpu, cuda or cuda:N.")
    if name == HOST:
        return HOST
    index, instead = int(name.partition(":")[2] or 0), f"or use {setting}cpu."
    if not torch.backends.cuda.is_built():
        raise UsageError(
            f"{setting}{name} needs CUDA, which torch {torch.__version__} lacks. Install a CUDA build, {instead}"
        )
    if not (count := torch.cuda.device_count()):
        raise UsageError(
            f"{setting}{name} needs a GPU, and CUDA finds none. Check nvidia-smi and CUDA_VISIBLE_DEVICES, {instead}"
        )
    if index >= count:
        raise UsageError(f"There is no {setting}{name}: the last GPU is cuda:{count - 1}.")
    require_extra("cuda", "cuda.bindings")
    use_exact_convolutions()
    return f"cuda:{index}"


def use_exact_convolutions() -> None:
    """On a GPU they would otherwise round to 10 bits, and sum their gradients in an order that varies."""
    torch.backends.cudnn.allow_tf32, torch.backends.cudnn.deterministic = False, True
