"""A user's own observation and reward on a MuJoCo model."""

import copy
import inspect
import math
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
from gymnasium.envs.mujoco import MujocoEnv

from evorun.compiler.data import Data, data_of, room
from evorun.compiler.lanes import Lanes, Slots, inlined, local
from evorun.compiler.programs import Program, run
from evorun.compiler.symbols import Untraceable, reading
from evorun.physics.spatial.model import Layout, Model
from evorun.physics.spatial.reader import read_model
from evorun.physics.spatial.stepping import simulate, stack_floats
from evorun.tasks.mujoco.robot import poison_of, step_cost
from evorun.tasks.mujoco.settings import Settings, scales_of, settings_of
from evorun.tasks.recording import Recording, Script
from evorun.tasks.simulator import Simulator, flat
from evorun.tasks.task import Outcome, Task


class Readings(NamedTuple):
    """Each is MuJoCo's array of that name, but for the last."""

    qpos: Any
    qvel: Any
    xpos: Any
    cvel: Any
    cfrc_ext: Any
    qfrc_actuator: Any
    centre_of_mass: Any


class MujocoSimulator(Simulator, MujocoEnv):  # type: ignore[misc]
    """`advance` may call `physics` once. A relative `xml_file` is beside the subclass's own file."""

    metadata = {"render_modes": ["human", "rgb_array", "depth_array"]}  # noqa: RUF012 (Gymnasium's own form)

    def __init__(self, xml_file: str, frame_skip: int, **for_pictures: Any) -> None:
        path = Path(inspect.getfile(type(self))).absolute().parent / Path(xml_file).expanduser()
        MujocoEnv.__init__(self, str(path), frame_skip, None, **for_pictures)
        self.metadata = {**self.metadata, "render_fps": round(1 / self.dt)}

    def physics(self, qpos: Any, qvel: Any, control: Any) -> Readings:
        """After `frame_skip` timesteps from that state."""
        data = self.data
        data.qpos[:], data.qvel[:] = flat(qpos), flat(qvel)
        self.do_simulation(flat(control), self.frame_skip)
        arrays = [*(getattr(data, name) for name in Readings._fields[:-1]), data.subtree_com[0]]
        return Readings._make(array.copy() for array in arrays)

    def _clear(self) -> None:
        mujoco.mj_resetData(self.model, self.data)
        mujoco.mj_forward(self.model, self.data)


class Count(NamedTuple):
    value: int


class Engine(NamedTuple):
    model: Model
    settings: Settings
    inputs: Program  # of the engine: the part of `advance` before `physics`
    frame_skip: Data[Count]  # its room is for the engine's state


@inlined
def step(script: Script, state: Slots[Lanes], action: Slots[Lanes], measures: Slots[Lanes]) -> Outcome:
    engine, ending = script.engine, local(state[0], 2)
    inside, control = local(state[0], room(engine.frame_skip)), local(state[0], room(engine.model.motors))
    run(engine.inputs, (state, action, inside, control))
    simulate(engine.model, scales_of(engine.settings, state), inside, control, engine.frame_skip[0].value)
    run(script.advance, (state, action, measures, ending, inside))
    return Outcome(ending[0] + poison_of(engine.model, inside), ending[1] != 0.0)


def robot_task(original: MujocoSimulator, recording: Recording) -> Task:
    """Raises `Unsupported` for a model that the engine cannot step."""
    source, robot, calls = original.model, copy.copy(original), list[dict[str, Any]]()
    model = read_model(source, marked_bodies=range(source.nbody))

    def physics(qpos: Any, qvel: Any, control: Any) -> Readings:
        sizes = [flat(part).size for part in (qpos, qvel, control)]
        if sizes != (wanted := [source.nq, source.nv, source.nu]):
            raise Untraceable(f"qpos, qvel and control must have {wanted} numbers, but have {sizes}.")
        if recording.method != "advance" or calls:
            raise Untraceable("only advance may call physics, and only once. For more timesteps, raise frame_skip.")
        calls.append({"inside": flat([flat(qpos), flat(qvel)]), "control": flat(control)})
        return _readings(source, model.layout[0])

    robot.physics = physics  # type: ignore[method-assign]
    task = recording.task(robot)
    if not calls:
        return task
    settings = settings_of(None).varying(recording.varied, task.state_size - task.given)
    frame_skip = data_of(Count, [Count(robot.frame_skip)], needs=model.layout[0].end)
    engine = Engine(model, settings, recording.program(calls[0], "state", "action", "inside", "control"), frame_skip)
    return task._replace(
        constants=task.constants._replace(engine=engine),
        step=step,
        cost=task.cost + step_cost(robot, model),
        stack_floats=stack_floats(model) + model.layout[0].end,
    )


def _readings(source: Any, layout: Layout) -> Readings:
    def at(start: int, *shape: int) -> Any:
        return reading("inside", math.prod(shape), start).reshape(shape)

    return Readings(
        qpos=at(0, source.nq),
        qvel=at(layout.qvel, source.nv),
        xpos=at(layout.markers, source.nbody, 3),
        cvel=at(layout.cvel, source.nbody, 6),
        cfrc_ext=at(layout.cfrc_ext, source.nbody, 6),
        qfrc_actuator=at(layout.qfrc_actuator, source.nv),
        centre_of_mass=at(layout.centre_of_mass, 3),
    )
