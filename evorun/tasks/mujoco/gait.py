"""The measures of how a robot moves, which only a run that asks for them pays for."""

from typing import Any, NamedTuple

import numpy as np

FOOT_CONTACT = "foot_contact"
_FOOT_WORDS = ("foot", "ankle")
_FREE, _SLIDE = 0, 2  # kinds of joint, as MuJoCo numbers them


class Gait(NamedTuple):
    feet: tuple[int, ...] = ()  # MuJoCo's bodies. One has contact in a step if anything presses on it at its end.
    places: tuple[tuple[str, int], ...] = ()  # a measure, and its number in `qpos`

    @property
    def names(self) -> tuple[str, ...]:
        return (*(f"{FOOT_CONTACT}_{n}" for n in range(len(self.feet))), *(name for name, _ in self.places))


def gait_in(model: Any) -> Gait:
    is_free = model.njnt > 0 and model.jnt_type[0] == _FREE
    slides = [joint for joint in np.flatnonzero(model.jnt_bodyid == 1) if model.jnt_type[joint] == _SLIDE]
    places = []
    for axis, name in enumerate(("final_x", "final_y")):
        along = [model.jnt_qposadr[joint] for joint in slides if model.jnt_axis[joint, axis] == 1]
        places += [(name, int(place)) for place in ([axis] if is_free else along[:1])]
    return Gait(_named_feet(model) or (_ends_of_limbs(model) if is_free else ()), tuple(places))


def _named_feet(model: Any) -> tuple[int, ...]:
    named = [(body, model.body(body).name) for body in range(model.nbody)]
    named += [(int(model.geom_bodyid[geom]), model.geom(geom).name) for geom in range(model.ngeom)]
    return tuple(sorted({body for body, name in named if body and any(word in name.lower() for word in _FOOT_WORDS)}))


def _ends_of_limbs(model: Any) -> tuple[int, ...]:
    robot = model.jnt_bodyid[0]
    return tuple(b for b in range(model.nbody) if model.body_rootid[b] == robot and b not in model.body_parentid)
