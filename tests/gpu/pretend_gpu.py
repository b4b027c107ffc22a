"""A stand-in for a GPU, on which whole runs work.

Its tensors say `cuda:0` and keep their values on the host. As CUDA's do, they refuse NumPy and any mixing with
host tensors, and every transfer is counted. A launch calls the function that a GPU would get, compiled for the
host, where a warp's lanes are SIMD lanes.
"""

import contextlib
import ctypes
import functools
from collections import Counter
from types import SimpleNamespace
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from evorun.compiler.cache import load_kernel
from evorun.compiler.target import ENTRY_POINT

_setup_privateuseone_for_python_backend("pretend")
# A torch without CUDA cannot hold even an empty tensor for it, so below Python ours belong to a spare back end.
DEVICE, _BACKEND = torch.device("cuda:0"), torch.device("pretend:0")
H100 = SimpleNamespace(multi_processor_count=132, max_threads_per_multi_processor=2048)
aten = torch.ops.aten
transfers = Counter()  # "up" and "down"
_recordings = []  # the steps of the graph that is being recorded, if one is
_WAIT_FOR_A_SIZE = (torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output)


class GpuTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    device, is_cuda = DEVICE, True

    def __new__(cls, held):
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset(), "dtype": held.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, held.shape, device=_BACKEND, **layout)
        tensor.held = held
        return tensor

    def data_ptr(self):
        return self.held.data_ptr()

    def __deepcopy__(self, memo):
        copy = self.detach().clone()
        return memo.setdefault(id(self), torch.nn.Parameter(copy) if isinstance(self, torch.nn.Parameter) else copy)

    def tolist(self):
        return self.cpu().tolist()

    @classmethod
    def __torch_dispatch__(cls, func, _types, args=(), kwargs=None):
        return _operate(func, args, kwargs or {})


def _operate(func, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    from_gpu, asked = any(isinstance(tensor, GpuTensor) for tensor in tensors), kwargs.get("device")
    to_gpu = asked.type not in ("cpu", "meta") if asked else from_gpu
    if not (from_gpu or to_gpu):
        return func(*args, **kwargs)

    if func is aten.copy_.default:
        from_gpu, to_gpu = (isinstance(tensor, GpuTensor) for tensor in (args[1], args[0]))
    if func in (aten.copy_.default, aten._to_copy.default):
        transfers.update(["up" if to_gpu else "down"] * (from_gpu != to_gpu))
    elif any(tensor.ndim and not isinstance(tensor, GpuTensor) for tensor in tensors):
        raise RuntimeError(f"Expected all tensors to be on the same device, in {func}")
    elif func in (aten.index.Tensor, aten.index_put_.default):
        transfers["down"] += any(index is not None and index.dtype == torch.bool for index in args[1])
    elif func is aten._linalg_eigh.default or any(tag in func.tags for tag in _WAIT_FOR_A_SIZE):
        transfers["down"] += 1

    inner_args, inner_kwargs = tree_map(lambda leaf: getattr(leaf, "held", leaf), (args, kwargs))
    inner_kwargs |= {"device": torch.device("cpu")} if asked else {}
    result = func(*inner_args, **inner_kwargs)
    for steps in _recordings:
        steps.append(functools.partial(_repeat, func, inner_args, inner_kwargs, result))
    if not to_gpu:
        return result
    wrapped = tree_map(lambda leaf: GpuTensor(leaf) if isinstance(leaf, torch.Tensor) else leaf, result)
    return return_and_correct_aliasing(func, args, kwargs, wrapped)


class Generator(torch.Generator):
    device = None

    def __new__(cls, device="cpu"):
        generator = super().__new__(cls)
        generator.device = torch.device(device)
        return generator


class _Operations(TorchDispatchMode):
    def __torch_dispatch__(self, func, _types, args=(), kwargs=None):
        return _operate(func, args, kwargs or {})


class _Renaming(TorchFunctionMode):
    def __torch_function__(self, func, _types, args=(), kwargs=None):
        args, kwargs = tree_map(lambda leaf: _BACKEND if _names_the_gpu(leaf) else leaf, (args, kwargs or {}))
        if func in (torch.as_tensor, torch.tensor) and (device := kwargs.pop("device", None)):
            return func(*args, **kwargs).to(device)  # these would upload without passing the dispatcher
        result = func(*args, **kwargs)
        generator = kwargs.get("generator")
        if isinstance(generator, Generator) and result.is_cuda == (generator.device.type == "cpu"):
            raise RuntimeError(f"Expected a generator for {result.device}, in {func}")
        return result


def _names_the_gpu(value):
    return isinstance(value, str | torch.device) and str(value) == str(DEVICE)


class _Launcher:
    def __init__(self, build, arguments):
        self._kernel = load_kernel(build, *arguments)

    def queue(self, _stream, _lanes, words):
        for steps in _recordings:
            steps.append(functools.partial(self.queue, _stream, _lanes, words))
        address = self._kernel.engine.get_function_address(ENTRY_POINT)
        function = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * len(words))(address)
        for number in range(words[0]):
            function(number, *words[1:])


def _record(work, _device):
    """A replay repeats the operations and launches on the same memory, with none of the Python around them."""
    before, _recordings[:] = +transfers, [[]]
    try:
        result = work()
    finally:
        steps = _recordings.pop()
    assert +transfers == before, "a graph can hold no transfer"
    return SimpleNamespace(replay=lambda: [step() for step in steps]), result


def _repeat(func, args, kwargs, result):
    for old, new in zip(tree_leaves(result), tree_leaves(func(*args, **kwargs)), strict=True):
        if old.data_ptr() != new.data_ptr():
            old.copy_(new)


@contextlib.contextmanager
def pretending():
    cuda = {
        "device_count": lambda: 1,
        "set_device": lambda _: None,
        "device": contextlib.nullcontext,
        "synchronize": lambda: None,
        "is_initialized": lambda: True,
        "current_stream": lambda _: SimpleNamespace(cuda_stream=0),
        "get_device_properties": lambda _: H100,
        "mem_get_info": lambda _: (80e9, 80e9),
    }
    with (
        mock.patch.multiple(torch.cuda, **cuda),
        mock.patch.object(torch.backends.cuda, "is_built", return_value=True),
        mock.patch.object(torch, "Generator", Generator),
        mock.patch.object(torch, "inference_mode", torch.no_grad),  # which would keep composite operations whole
        mock.patch("evorun.compiler.launcher.Launcher", _Launcher),
        mock.patch("evorun.compute.graphs.record", _record),
        _Operations(),
        _Renaming(),
    ):
        yield
