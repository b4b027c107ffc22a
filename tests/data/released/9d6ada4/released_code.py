import gymnasium as gym


class Twice(gym.Wrapper):
    """Holds each action for two steps."""

    def step(self, action):
        _, first, *_ = self.env.step(action)
        observation, second, *rest = self.env.step(action)
        return observation, first + second, *rest
