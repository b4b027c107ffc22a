"""The robot of quadruped.xml, which is to turn on the spot at a rate that each episode draws."""

from evorun.tasks import MujocoSimulator, register


class Turning(MujocoSimulator):
    def __init__(self, **for_pictures):
        super().__init__("quadruped.xml", frame_skip=4, **for_pictures)

    def start(self, random):
        qpos = self.init_qpos + random.uniform(-0.02, 0.02, self.model.nq)
        return qpos, self.init_qvel, random.uniform(1, 3)

    def observe(self, state):
        return state[2:]

    def advance(self, state, action, random):
        qpos, qvel, wanted = state[: self.model.nq], state[self.model.nq : -1], state[-1]
        now = self.physics(qpos, qvel, action)
        miss = abs(now.cvel[1, 2] - wanted)
        return (now.qpos, now.qvel, wanted), 3 - miss, now.xpos[1, 2] < 0.15, {"miss": miss}


register("TurningQuadruped-v0", Turning, max_episode_steps=250)
