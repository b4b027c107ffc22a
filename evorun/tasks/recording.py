"""Makes a `Task` of a `Simulator`, by running its methods on symbols."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from evorun.compiler.lanes import Lanes, Slots, inlined, local
from evorun.compiler.programs import READ, Program, run
from evorun.compiler.symbols import Symbol, Untraceable, as_symbol, parts, program_of, reading
from evorun.support.errors import Unsupported
from evorun.tasks.draws import KEY_RANGE, NOISE_SLOTS, NORMAL, UNIFORM, Draws, Stream
from evorun.tasks.simulator import Simulator, flat, naming_the_line, unpacked
from evorun.tasks.task import Drawn, Outcome, Random, Task

MAX_INSTRUCTIONS = 12_000  # of one method; the time to compile grows with the square, and is a minute here


class Script(NamedTuple):
    start: Program
    observe: Program
    advance: Program
    engine: Any = ()  # of a task on a MuJoCo model


@inlined
def reset(script: Script, state: Slots[Lanes], random: Random) -> None:
    run(script.start, (state, random.uniform, random.normal))


@inlined
def observe(script: Script, state: Slots[Lanes], observation: Slots[Lanes]) -> None:
    run(script.observe, (state, observation))


@inlined
def step(script: Script, state: Slots[Lanes], action: Slots[Lanes], measures: Slots[Lanes]) -> Outcome:
    ending = local(state[0], 2)
    run(script.advance, (state, action, measures, ending))
    return Outcome(ending[0], ending[1] != 0.0)


class Recording:
    """The task's state is the simulator's, then any slots for its noise, and last the `varied` numbers."""

    def __init__(self, observation_space: Space[Any], action_space: Space[Any], varied: Sequence[str]) -> None:
        is_discrete = isinstance(action_space, spaces.Discrete)
        for space in [observation_space, *[action_space] * (not is_discrete)]:
            if not (isinstance(space, spaces.Box) and space.dtype.kind == "f"):
                raise Unsupported(f"compiled tasks have Boxes of floats, or Discrete actions, and not {space}")
        self._spaces, self.varied, self.method = (observation_space, action_space), varied, ""
        self._drawn, self._is_noisy = list[Drawn](), False
        self._within_state: dict[str, int] = {}

    def varied_numbers(self) -> dict[str, Any]:
        return dict(zip(self.varied, reading("varied", len(self.varied)), strict=True))

    def task(self, simulator: Simulator) -> Task:
        first = self._recorded(
            simulator, "start", flat, Draws(lambda: self._at_start(False), lambda: self._at_start(True))
        )
        size = first.size
        observation = self._recorded(simulator, "observe", self._observation, reading("state", size))
        uniforms, normals = self._in_step(UNIFORM), self._in_step(NORMAL)
        arguments = reading("state", size), self._action(), Draws(lambda: 1 - next(uniforms), normals.__next__)
        state, *ending, measures = self._recorded(
            simulator, "advance", lambda result: _checked(result, size), *arguments
        )

        started, stepped = {"state": first}, {"state": state, "ending": ending, "measures": measures.values()}
        if self._is_noisy:
            started["noise"] = [np.floor(self._at_start(False) * KEY_RANGE) for _ in range(2)]
            stepped["steps"] = reading("steps", 1) + 1
        own_size = max(size + NOISE_SLOTS * self._is_noisy, self._drawn_so_far(False))
        self._within_state = {"noise": size, "steps": size + 2, "varied": own_size}
        script = Script(
            self.program(started, "state", "uniform", "normal"),
            self.program({"observation": observation}, "state", "observation"),
            self.program(stepped, "state", "action", "measures", "ending", "inside"),
        )
        return Task(
            *(script, reset, observe, step, own_size + len(self.varied), *self._spaces),
            measures=tuple(map(str, measures)),
            normals=self._drawn_so_far(True),
            drawn=tuple(self._drawn),
            given=len(self.varied),
            cost=(len(script.observe.instructions) + len(script.advance.instructions)) // 4,
        )

    def program(self, outputs: Mapping[str, Any], *groups: str) -> Program:
        places = {name: (position, 0) for position, name in enumerate(groups)}
        program = program_of(outputs, places | {name: (0, first) for name, first in self._within_state.items()})
        if len(program.instructions) > MAX_INSTRUCTIONS:
            raise Unsupported(f"a compiled method has at most {MAX_INSTRUCTIONS:,} operations, with loops written out")
        return program

    def _recorded(self, simulator: Simulator, name: str, read: Any, *arguments: Any) -> Any:
        self.method, method, before = name, getattr(simulator, name), _attributes(simulator)
        with naming_the_line(method):
            result, after = read(method(*arguments)), _attributes(simulator)
            if changed := [key for key in after if before.get(key) != after[key]]:
                raise Untraceable(
                    f"it changes self.{changed[0].lstrip('_')}, but all episodes share one simulator. "
                    "Keep what changes in the state, and draw from the argument random."
                )
        return result

    def _observation(self, returned: Any) -> Any:
        if (observation := flat(returned)).size != math.prod((space := self._spaces[0]).shape or ()):
            raise Untraceable(
                f"it returns {observation.size} numbers, but observation_space is {space}. Make the two agree."
            )
        return observation

    def _action(self) -> Any:
        if isinstance(space := self._spaces[1], spaces.Discrete):
            return reading("action", 1)[0] + int(space.start) if space.start else reading("action", 1)[0]
        return reading("action", math.prod(space.shape or ())).reshape(space.shape)

    def _drawn_so_far(self, is_normal: bool) -> int:
        return sum(drawn.stop - drawn.start for drawn in self._drawn if drawn.is_normal == is_normal)

    def _at_start(self, is_normal: bool) -> Any:
        index = self._drawn_so_far(is_normal)
        goes_on = self._drawn and self._drawn[-1].is_normal == is_normal
        self._drawn.append(Drawn(self._drawn.pop().start if goes_on else index, index + 1, is_normal))
        return Symbol(READ, "normal" if is_normal else "uniform", index)

    def _in_step(self, stream: Stream) -> Iterator[Any]:
        self._is_noisy = True
        for pair in itertools.count(stream.first_pair):
            yield from parts(Symbol(stream.draw_pair, *reading("noise", NOISE_SLOTS), as_symbol(pair)))


def _attributes(simulator: Simulator) -> dict[str, str]:
    return {name: repr(value) for name, value in vars(simulator).items()}


def _checked(returned: Any, size: int) -> tuple[Any, ...]:
    if (result := unpacked(returned))[0].size != size:
        raise Untraceable(
            f"it returns a state of {result[0].size} numbers, and start one of {size}. Make the two agree."
        )
    return result
