"""Refuses every MuJoCo feature that the engines lack.

Sizes, options and per-element fields are all refused unless they are listed here as read or as harmless,
so a feature of a later MuJoCo is refused too.
"""

import copy
from typing import Any

import mujoco
import numpy as np

from evorun.support.errors import Unsupported

# Counts of things that the engine has, or that do not move anything.
_SIZES = """
    nq nv nu nactuator nout nbody njnt ngeom ntree nexclude nM nB nC nD nJmom nbvh nbvhstatic nbuffer narena
    nconmax njmax nsite ncam nlight nmat ntex ntexdata nnames nnames_map npaths nkey nsensor nsensordata
    nnumeric nnumericdata ntext ntextdata ntuple ntupledata nuserdata nuser_actuator nuser_body nuser_cam
    nuser_geom nuser_jnt nuser_sensor nuser_site nuser_tendon ntendon nwrap nJten nmesh nmeshvert nmeshnormal
    nmeshtexcoord nmeshface nmeshgraph nmeshpoly nmeshpolyvert nmeshpolymap nmeshdegmax nmeshhullblk nmeshhullvert
    npolygonmax
"""
# Options that are read, or that matter only for features which are refused.
_OPTIONS = """
    timestep gravity integrator jacobian magnetic ccd_iterations ccd_tolerance noslip_tolerance
    o_friction o_margin o_solimp o_solref sdf_initpoints sdf_iterations sleep_tolerance
"""
_SOLVER_OPTIONS = ("solver", "iterations", "tolerance", "ls_iterations", "ls_tolerance")
_MAX_SOLVER_GAP = 1e-3  # about what float32 does to an acceleration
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
        priority rgba sameframe size solimp solref type user
    """,
    "actuator": """
        acc0 actadr actrange cranklength ctrladr ctrllimited ctrlnum ctrlrange ctrlspec dynprm forcerange gainprm gear
        group historyadr length0 lengthrange outadr outnum plugin trnid user
    """,
    "pair": "dim friction geom1 geom2 margin signature solimp solref",
    "tendon": """
        actfrcrange actuatorid adr capadr group invweight0 length0 lengthspring margin matid num plasticadr range rgba
        slipadr solimp_fri solimp_lim solref_fri solref_lim treeid treenum type user width
    """,
}


def require(condition: Any, lacking: str) -> None:
    if not np.all(condition):
        raise Unsupported(f"the compiled physics does not support {lacking}")


def _names(holder: Any, prefix: str, known: list[str]) -> list[str]:
    return [name for name in dir(holder) if name.startswith(prefix) and name[0] != "_" and name not in known]


def refuse_unknown_features(model: Any, engines_own: str) -> None:
    """`engines_own` are the further sizes, options and fields that this engine reads."""
    own, defaults = engines_own.split(), mujoco.MjOption()
    for name in _names(model, "n", _SIZES.split() + own):
        count = getattr(model, name)
        require(not isinstance(count, int) or count == 0, f"this model's {name}={count!r}")
    for name in _names(defaults, "", [*_OPTIONS.split(), *_SOLVER_OPTIONS, *own]):
        require(getattr(model.opt, name) == getattr(defaults, name), f"a changed option {name}")
    for element, known in _FIELDS.items():
        for name in _names(model, f"{element}_", [f"{element}_{field}" for field in known.split()] + own):
            require(getattr(model, name) == 0, f"the model's {name}")
    if changed := [name for name in _SOLVER_OPTIONS if getattr(model.opt, name) != getattr(defaults, name)]:
        require(solver_gap(model) < _MAX_SOLVER_GAP, f"a solver that stops short (see the option {changed[-1]})")


def solver_gap(model: Any) -> float:
    """The engines solve exactly. How far from that is the model's own solver, in a fall with random controls?"""
    exact, defaults = copy.copy(model), mujoco.MjOption()
    for name in _SOLVER_OPTIONS:
        setattr(exact.opt, name, getattr(defaults, name))
    data, exact_data, generator = mujoco.MjData(model), mujoco.MjData(exact), np.random.default_rng(0)
    gaps = []
    for _ in range(200):
        data.ctrl = generator.uniform(*model.actuator_ctrlrange.T)
        mujoco.mj_step(model, data, 2)
        mujoco.mj_forward(model, data)
        exact_data.qpos, exact_data.qvel, exact_data.ctrl = data.qpos, data.qvel, data.ctrl
        mujoco.mj_forward(exact, exact_data)
        gaps.append(abs(data.qacc - exact_data.qacc).max() / (1 + abs(exact_data.qacc).max()))
    return float(max(gaps))
