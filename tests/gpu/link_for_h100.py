"""Takes a kernel through numba-cuda proper as far as that goes without a driver: linked, and about to launch.

Its argument is `noise` or a task's id. It prints the function's PTX, and fails if any step does.
"""

import sys
from types import SimpleNamespace
from unittest import mock

from gpu_cases import case

from evorun.compiler.cache import compiled_code
from evorun.compiler.launcher import Launcher
from evorun.compiler.target import argument_types
from evorun.populations.noise_kernel import noise_thread_kernel
from evorun.rollouts.episode_kernel import episode_thread_kernel
from evorun.rollouts.gpu import GpuRollouts

if sys.argv[1] == "noise":
    build, arguments = noise_thread_kernel, ()
else:
    env, spec, dtype, *_ = case(sys.argv[1])
    build, arguments = episode_thread_kernel, (GpuRollouts(env, spec, "cuda:0", dtype).plan,)
words = tuple(2**47 + index for index in range(len(argument_types(build(*arguments))) - 1))

h100 = SimpleNamespace(compute_capability=(9, 0), id=0)
context = mock.MagicMock(device=h100)
with (
    mock.patch("numba.cuda.dispatcher.get_current_device", return_value=h100),
    mock.patch("numba.cuda.cudadrv.devices.get_context", return_value=context),
    mock.patch("numba.cuda.cudadrv.driver._to_core_stream"),
    mock.patch("numba.cuda.dispatcher.LaunchConfig") as configure,
    mock.patch("numba.cuda.dispatcher.launch") as launch,
):
    Launcher(build, arguments, len(words)).queue(0, 130, words)

assert context.create_module_image.call_args.args[0].code.startswith(b"\x7fELF")
assert (configure.call_args.kwargs["grid"], configure.call_args.kwargs["block"]) == ((3, 1, 1), (64, 1, 1))
assert [value.value for value in launch.call_args.args[3:]] == [130, *words]
sys.stdout.buffer.write(compiled_code(build, arguments, "ptx"))
