"""From a device's name to one that is known to work."""

import numpy as np
import torch

from evorun.compute.arrays import HOST, placed
from evorun.config.options import DEVICE_NAME
from evorun.networks.modules import use_exact_convolutions
from evorun.populations import GaussianNoise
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
    generation = (torch.version.cuda or "").partition(".")[0]
    extra = f"cuda{generation}" if generation in ("12", "13") else "cuda"
    require_extra(extra, "numba_cuda")
    device = f"cuda:{index}"
    try:
        torch.cuda.set_device(device)
        on_gpu, on_host = (placed(GaussianNoise(0).directions(0, 4, 40, at) * 2, HOST) for at in (device, HOST))
        np.testing.assert_allclose(on_gpu, on_host, atol=1e-4, err_msg="its noise is not the host's")
    except Exception as error:
        reason = " ".join(str(error).split())[:300]
        raise UsageError(
            f"{device} cannot run kernels ({reason}). "
            f"Install a driver for torch's CUDA {torch.version.cuda} and what the {extra} extra asks for, {instead}"
        ) from error
    use_exact_convolutions()
    return device
