"""A video of one episode, rendered without a display."""

import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from evorun.compute.workers import WorkerPool
from evorun.environments.making import EnvSpec, is_mujoco, step_limit
from evorun.environments.seeding import made_with_seed, seed_own_generators
from evorun.policies.policy import Policy
from evorun.support.errors import RunError, UsageError, require_extra

_MAX_FPS = {".mp4": 60, ".gif": 25}  # a GIF counts in hundredths of a second, and viewers slow down faster ones
_HEADLESS = {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy", "PYGAME_HIDE_SUPPORT_PROMPT": "1"}


def record(env_spec: EnvSpec, policy: Policy, seed: int, out: Path) -> None:
    if out.suffix.lower() not in _MAX_FPS:
        raise UsageError(f"Cannot tell the format of {out}. End its name with .mp4 or .gif.")
    require_extra("video", "imageio", "imageio_ffmpeg", "pygame")
    with env_spec.probe() as env:
        if "rgb_array" not in env.metadata.get("render_modes", ()):
            raise UsageError(f"{env_spec.id} cannot be filmed: it has no rgb_array among its render_modes.")
        # MuJoCo picks its OpenGL when it is imported, and a wrong one can crash: so each try is a process.
        choose_gl = is_mujoco(env) and sys.platform == "linux" and "MUJOCO_GL" not in os.environ
        filmed, failure = for_filming(env_spec, env), None
    for choice in ({"MUJOCO_GL": "egl"}, {"MUJOCO_GL": "osmesa"}) if choose_gl else ({},):
        camera = WorkerPool(1, _Camera, filmed, variables={**_HEADLESS, **choice})
        try:
            camera.start()
        except RunError as error:
            failure = error
        else:
            camera.map("film", [(policy, seed, out)])
            return
        finally:
            camera.close()
    assert failure
    if not choose_gl:
        raise failure
    raise RunError("MuJoCo needs EGL or OSMesa to render. On Debian or Ubuntu: sudo apt-get install libosmesa6")


def for_filming(env_spec: EnvSpec, env: Any) -> EnvSpec:
    """With MuJoCo's tracking camera unless the user chose one: a robot runs out of the default's view in a second."""
    kwargs = {**env_spec.kwargs, "render_mode": "rgb_array"}
    if is_mujoco(env) and not kwargs.keys() & {"camera_id", "camera_name", "default_camera_config"}:
        model = env.unwrapped.model
        if any(model.camera(index).name == "track" for index in range(model.ncam)):
            kwargs["camera_name"] = "track"
    return replace(env_spec, kwargs=kwargs)


class _Camera:
    def __init__(self, env_spec: EnvSpec) -> None:
        self._env_spec = env_spec
        with env_spec.make() as trial:
            trial.reset()
            trial.render()

    def film(self, policy: Policy, seed: int, out: Path) -> None:
        import imageio.v2 as imageio

        suffix = out.suffix.lower()
        out.parent.mkdir(parents=True, exist_ok=True)
        with made_with_seed(self._env_spec.make, seed) as env, tempfile.TemporaryDirectory(dir=out.parent) as scratch:
            fps = env.metadata.get("render_fps") or 30
            stride = int(-(-fps // _MAX_FPS[suffix]))
            options: dict[str, Any] = {"fps": fps / stride, "macro_block_size": 2}
            if suffix == ".gif":
                options = {"duration": 1000 * stride / fps, "loop": 0}
            partial = Path(scratch, f"video{suffix}")
            with imageio.get_writer(partial, **options) as writer:
                for frame in _frames(env, policy, seed, stride):
                    writer.append_data(frame)
            partial.replace(out)


def _frames(env: Any, policy: Policy, seed: int, stride: int) -> Iterator[Any]:
    seed_own_generators(env, seed)
    observation, info = env.reset(seed=seed)
    policy.reset()
    for step in range(step_limit(env)):
        if step % stride == 0:
            yield env.render()
        observation, _, terminated, truncated, info = env.step(policy.act(observation, info or {}))
        if terminated or truncated:
            break
    yield env.render()
