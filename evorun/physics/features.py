"""Refuses every MuJoCo feature that the engines lack.

Sizes, options and per-element fields are all refused unless they are listed here as read or as harmless,
so a feature of a later MuJoCo is refused too.
"""

from typing import Any

import mujoco
import numpy as np

from evorun.support.errors import Unsupported

# Counts of things that the engine has, or that do not move anything.
_SIZES = """
    nq nv nu nactuator nout nbody njnt ngeom ntree nexclude nM nB nC nD nJmom nbvh nbvhstatic nbuffer narena
    nconmax njmax nsite ncam nlight nmat ntex ntexdata nnames nnames_map npaths nkey nsensor nsensordata
    nnumeric nnumericdata ntext ntextdata ntuple ntupledata nuserdata nuser_actuator nuser_body nuser_cam
    nuser_geom nuser_jnt nuser_sensor nuser_site nuser_tendon
"""
# Options that are read, or that matter only for features which are refused.
_OPTIONS = """
    timestep gravity density viscosity integrator jacobian magnetic ccd_iterations ccd_tolerance noslip_tolerance
    o_friction o_margin o_solimp o_solref sdf_initpoints sdf_iterations sleep_tolerance
"""
# Fields of elements that are read, derived from others, or only for display.
_FIELDS = {
    "body": """
        bvhadr bvhnum conaffinity contype dofadr dofnum geomadr geomnum inertia invweight0 ipos iquat jntadr
        jntnum margin mass mocapid parentid plugin pos quat rootid sameframe simple subtreemass treeid user weldid
    """,
    "jnt": """
        actfrcrange actuatorid axis bodyid dofadr group limited margin plasticadr pos qposadr range solimp solref
        stiffness type user
    """,
    "dof": "M0 Madr armature bodyid damping invweight0 jntid length parentid simplenum solimp solref treeid",
    "geom": """
        aabb bodyid castshadow conaffinity condim contype dataid friction group margin matid plugin pos quat rbound
        rgba sameframe size solimp solref type user
    """,
    "actuator": """
        acc0 actadr actrange cranklength ctrladr ctrllimited ctrlnum ctrlrange dynprm forcerange gainprm gear group
        historyadr length0 lengthrange outadr outnum plugin trnid user
    """,
}
_INTEGRATORS = (mujoco.mjtIntegrator.mjINT_EULER, mujoco.mjtIntegrator.mjINT_RK4)


def require(condition: Any, lacking: str) -> None:
    if not np.all(condition):
        raise Unsupported(f"the compiled physics does not support {lacking}")


def _names(holder: Any, prefix: str, known: str) -> list[str]:
    names = (name for name in dir(holder) if name.startswith(prefix) and not name.startswith("_"))
    return [name for name in names if name.removeprefix(prefix if prefix.endswith("_") else "") not in known.split()]


def refuse_unknown_features(model: Any) -> None:
    for name in _names(model, "n", _SIZES):
        count = getattr(model, name)
        require(not isinstance(count, int) or count == 0, f"this model's {name}={count!r}")
    defaults = mujoco.MjOption()
    for name in _names(defaults, "", _OPTIONS):
        require(getattr(model.opt, name) == getattr(defaults, name), f"a changed option {name}")
    for element, known in _FIELDS.items():
        for name in _names(model, f"{element}_", known):
            require(getattr(model, name) == 0, f"the model's {name}")

    require(model.opt.integrator in _INTEGRATORS, "integrators other than Euler and RK4")
