"""A real MuJoCo environment that reports its gait, as the compiled one does."""

from typing import Any

import gymnasium as gym

from evorun.environments.seeding import layers
from evorun.tasks.mujoco.gait import Gait, gait_in


class ReportingGait(gym.Wrapper[Any, Any, Any, Any]):
    """A number that the environment's own `info` has is left as it is."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self._robot: Any = env.unwrapped
        self.gait = gait_in(env.get_wrapper_attr("model"))
        self._names = self.gait.names

    @property
    def spec(self) -> Any:  # type: ignore[override]
        return self.env.spec

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        data, (feet, places) = self._robot.data, self.gait
        values = [any(data.cfrc_ext[foot].tolist()) for foot in feet] + [data.qpos[place] for _, place in places]
        return observation, reward, terminated, truncated, dict(zip(self._names, values, strict=True)) | info


def gait_of(env: gym.Env[Any, Any]) -> Gait | None:
    return next((layer.gait for layer in layers(env) if isinstance(layer, ReportingGait)), None)
