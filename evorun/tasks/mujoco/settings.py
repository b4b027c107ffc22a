"""The numbers of a MuJoCo task that `env.vary` can draw for each episode: its keywords and the model's scales."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from evorun.compiler.data import Data, Number, data_of
from evorun.compiler.lanes import Lanes, Slots, Table, convert, inlined
from evorun.physics.scales import SCALES, Scales

SPEED_WEIGHT, CONTROL_WEIGHT, CONTACT_WEIGHT, DISTANCE_WEIGHT, HEALTHY_REWARD, RESET_NOISE, _FIRST_SCALE = range(7)
NUMBERS = {
    "forward_reward_weight": SPEED_WEIGHT,
    **dict.fromkeys(("ctrl_cost_weight", "reward_control_weight"), CONTROL_WEIGHT),
    **dict.fromkeys(("contact_cost_weight", "impact_cost_weight"), CONTACT_WEIGHT),
    "reward_dist_weight": DISTANCE_WEIGHT,
    "healthy_reward": HEALTHY_REWARD,
    "reset_noise_scale": RESET_NOISE,
    **{name: _FIRST_SCALE + i for i, name in enumerate(SCALES)},
}
_FIXED = -1


class Settings(NamedTuple):
    fixed: Data[Number]
    places: Table[int] = Table([_FIXED] * (_FIRST_SCALE + len(SCALES)))  # in the state, of those that vary

    def varying(self, names: Sequence[str], first_place: int) -> "Settings":
        places = {NUMBERS.get(name): first_place + i for i, name in enumerate(names)}
        return self._replace(places=Table(places.get(number, _FIXED) for number in range(len(self.places))))


def settings_of(env: Any) -> Settings:
    found = {number: getattr(env, f"_{name}") for name, number in NUMBERS.items() if hasattr(env, f"_{name}")}
    values = (found.get(number, number == RESET_NOISE) for number in range(_FIRST_SCALE))
    return Settings(data_of(Number, map(Number, values)))


@inlined
def setting(settings: Settings, state: Slots[Lanes], number: int) -> Lanes:
    """A scale that does not vary is a 1 that the compiler can see."""
    if settings.places[number] != _FIXED:
        return state[settings.places[number]]
    return convert(state[0], settings.fixed[number].value if number < _FIRST_SCALE else 1.0)


@inlined
def scales_of(settings: Settings, state: Slots[Lanes]) -> Scales:
    gravity, mass = setting(settings, state, _FIRST_SCALE), setting(settings, state, _FIRST_SCALE + 1)
    return Scales(gravity, mass, setting(settings, state, _FIRST_SCALE + 2), setting(settings, state, _FIRST_SCALE + 3))
