"""Factors on a whole model, which can differ from lane to lane."""

from typing import Any, NamedTuple

from evorun.compiler.lanes import Lanes, inlined


class Scales(NamedTuple):
    gravity: Lanes = 1.0
    mass: Lanes = 1.0  # and inertia, of the bodies
    friction: Lanes = 1.0  # of contacts
    motor: Lanes = 1.0  # every actuator's force


SCALES = tuple(f"{name}_scale" for name in Scales._fields)


@inlined
def edge_weight(weight: Lanes, friction: float, scales: Scales) -> Lanes:
    """MuJoCo divides the weight of a pyramid's edge by μ²(1 + μ²), and the model holds that for the unscaled μ."""
    if friction == 0.0:
        return weight
    square = scales.friction * scales.friction
    return weight / (square * (1.0 + friction * friction / (1.0 + friction * friction) * (square - 1.0)))


def scale_model(model: Any, original: Any, scales: Scales) -> None:
    """The same change to MuJoCo's own model. Contacts and limits stay as soft as they were for the original masses."""
    model.opt.gravity = original.opt.gravity * scales.gravity
    for factor, names in (
        (scales.mass, ("body_mass", "body_inertia", "body_subtreemass")),
        (scales.friction, ("geom_friction", "pair_friction")),
        (scales.motor, ("actuator_gainprm", "actuator_biasprm", "actuator_forcerange")),
    ):
        for name in names:
            getattr(model, name)[:] = getattr(original, name) * factor
    model.dof_M0[:] = original.dof_M0 + (scales.mass - 1) * (original.dof_M0 - original.dof_armature)
