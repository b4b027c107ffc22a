"""An environment that needs other files of its folder, and that tests steer through a folder of signs."""

import os
from pathlib import Path

import gymnasium as gym
from toy_envs import Toy, hang_if_told


class Far(Toy):
    def __init__(self, signs):
        super().__init__(quirk="global_random")
        self.signs, self.bonus = Path(signs), float(Path(__file__).with_name("bonus.txt").read_text())

    def step(self, action):
        import late_helper

        (self.signs / f"folder-{os.getpid()}").write_text(str(Path(late_helper.__file__).parent))
        hang_if_told(self.signs)
        if (self.signs / "raise").exists():
            raise ZeroDivisionError("the toy broke")
        if (self.signs / "crash").exists():
            os._exit(1)
        observation, reward, *rest = super().step(action)
        return observation, reward + self.bonus, *rest


gym.register("Far-v0", Far)
