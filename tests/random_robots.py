"""Seeded robots that between them use all that the spatial engine has, and one step of each in it and in MuJoCo."""

import itertools
from xml.etree.ElementTree import Element, SubElement, tostring

import mujoco
import numpy as np
from kernel_probes import WIDTH

from evorun.compiler.cache import load_kernel
from evorun.compiler.data import for_kernel
from evorun.compiler.lanes import Doubles, Zero, load, local, store
from evorun.physics.scales import Scales
from evorun.physics.spatial.reader import read_model
from evorun.physics.spatial.stepping import simulate

STATE, CONTROLS = 1200, 80  # more than any has, so that all share one kernel
READINGS = ("qpos", "qvel", "cinert", "cvel", "qfrc_actuator", "qfrc_constraint", "cfrc_ext")
_JOINTS = ((), ("hinge",), ("hinge",), ("slide",), ("ball",), ("hinge", "hinge"), ("slide", "ball"), ("hinge", "slide"))
_ROOTS = (("free",), ("free",), (), ("slide", "slide", "hinge"), ("ball",))


class _Builder:
    def __init__(self, seed, integrator):
        self.random, self.names = np.random.default_rng(seed), map("n{}".format, itertools.count())
        self.root = Element("mujoco")
        self.add(self.root, "compiler", angle="radian")
        gravity = self.between(-2, 2, 3) - [0, 0, 9]
        self.add(self.root, "option", integrator=integrator, timestep=self.between(0.001, 0.004), gravity=gravity)
        self.world, self.actuators, self.contact = (
            SubElement(self.root, t) for t in ("worldbody", "actuator", "contact")
        )

    def between(self, low, high, size=None):
        return self.random.uniform(low, high, size)

    def maybe(self, chance=0.5):
        return self.random.random() < chance

    def one_of(self, items):
        return items[self.random.integers(len(items))]

    def add(self, parent, tag, **attributes):
        return SubElement(
            parent, tag, {name: " ".join(map(str, np.ravel(value))) for name, value in attributes.items()}
        )

    def softness(self, suffix=""):
        solimp = [*self.between([0.5, 0.9, 0.001, 0.2], [0.9, 0.98, 0.03, 0.8]), self.one_of([1, 3]) if suffix else 2]
        return {f"solref{suffix}": self.between([0.004, 0.7], [0.04, 1.3]), f"solimp{suffix}": solimp}

    def geom(self, body, kind, **more):
        # Boxes and fixed shapes have their own bits, so that boxes meet only planes.
        masks = {"box": (2, 0), "plane": (0, 3)}.get(kind, (1, int(self.maybe(0.6))))
        place = {"pos": self.between(-0.1, 0.1, 3), "quat": self.random.normal(size=4), **more}
        surface = {
            "condim": self.one_of([1, 1, 3]),
            "friction": self.between(0.2, 1.5),
            "priority": int(self.maybe(0.2)),
        }
        self.add(
            body,
            "geom",
            name=next(self.names),
            type=kind,
            size=self.between(0.04, 0.12, 3),
            contype=masks[0],
            conaffinity=masks[1],
            margin=self.between(0, 0.01),
            **place | surface | self.softness(),
        )

    def joint(self, body, kind):
        name, settings = next(self.names), {}
        if kind != "free" or self.maybe(0.4):
            settings = {key: self.between(0, most) * self.maybe() for key, most in (("damping", 2), ("stiffness", 9))}
            settings |= {"armature": self.between(0.005, 0.1), "frictionloss": self.between(0, 3) * self.maybe(0.3)}
            settings |= self.softness("friction")
        if kind != "free":
            reach = 0.1 if kind == "slide" else 0.6
            settings |= {"pos": self.between(-0.1, 0.1, 3), "axis": self.random.normal(size=3)}
            if kind != "ball":
                settings |= {"ref": self.between(-0.05, 0.05), "springref": self.between(-0.3, 0.3)}
                settings |= {"actuatorfrcrange": [-4, 6]} if self.maybe(0.3) else {}
            if self.maybe():
                limits = [-reach * (kind != "ball"), reach * self.between(0.5, 1)]
                settings |= {"range": limits, "margin": self.between(0, 0.02), **self.softness("limit")}
            for _ in range(self.one_of([0, 1, 1, 2])):
                self.actuator(name, "motor" if kind == "ball" else self.one_of(["motor", "position", "velocity"]))
        self.add(body, "joint", name=name, type=kind, **settings)

    def actuator(self, joint, kind):
        gains = {"motor": {}, "position": {"kp": 20, "kv": 1}, "velocity": {"kv": 2}}[kind]
        ranges = {key: self.between([-most, 0.1], [-0.1, most]) for key, most in (("ctrlrange", 1), ("forcerange", 9))}
        kept = {key: value for key, value in ranges.items() if self.maybe()}
        self.add(self.actuators, kind, joint=joint, gear=self.between(-3, 3, 3), **gains, **kept)

    def body(self, parent, joints, position):
        body = self.add(parent, "body", name=next(self.names), pos=position, quat=self.random.normal(size=4))
        for kind in joints:
            self.joint(body, kind)
        self.geom(body, self.one_of(["sphere", "capsule", "capsule", "box"]))
        return body

    def tree(self, size):
        bodies = [self.body(self.world, self.one_of(_ROOTS), self.between([-0.2, -0.2, 0], [0.2, 0.2, 0.4]))]
        for count in range(size - 1):
            joints = self.one_of(_JOINTS[1:] if count == 0 else _JOINTS)
            bodies.append(self.body(self.one_of(bodies[-3:]), joints, self.between(-0.2, 0.2, 3)))
        return bodies

    def scene(self, sizes):
        trees = [self.tree(size) for size in sizes]
        for holder, tilt in ((self.world, 0.2), (self.add(self.world, "body", pos=[0, 0, -0.1]), 0.9)):
            self.geom(holder, "plane", quat=[1, *self.between(-tilt, tilt, 3) / 2])
        self.geom(self.world, "capsule")
        moving = [geom for tree in trees for geom in tree[1].iter("geom") if geom.get("type") != "box"]
        round_geoms = [geom for geom in self.root.iter("geom") if geom.get("type") != "box"]
        for first in moving[:2]:
            second = self.one_of([geom for geom in round_geoms if geom not in moving[:2]])
            names, friction = {"geom1": first.get("name"), "geom2": second.get("name")}, self.between(0.2, 1.5, 5)
            self.add(self.contact, "pair", **names, friction=friction, condim=self.one_of([1, 3]), **self.softness())
        self.add(self.contact, "exclude", body1=trees[0][-1].get("name"), body2=trees[-1][0].get("name"))
        return tostring(self.root, encoding="unicode")


def random_robot(seed):
    builder = _Builder(seed, ("Euler", "RK4", "implicitfast")[seed % 3])
    return mujoco.MjModel.from_xml_string(builder.scene([[6], [4, 3], [3, 2, 2], [22]][seed % 4]))


def engine_probe(model):
    zero, constants = Zero("float64", WIDTH), for_kernel(model, "float64")

    def probe(steps: int, factors: Doubles, states: Doubles, controls: Doubles):
        state, control = local(zero, STATE), local(zero, CONTROLS)
        for i in range(STATE):
            state[i] = load(zero, states, i * WIDTH)
        for i in range(CONTROLS):
            control[i] = load(zero, controls, i * WIDTH)
        scales = Scales(zero + factors[0], zero + factors[1], zero + factors[2], zero + factors[3])
        simulate(constants, scales, state, control, steps)
        for i in range(STATE):
            store(states, i * WIDTH, state[i])

    return probe


def engine_steps(source, states, controls, steps, scales=(1.0,) * 4):
    """The engine's whole state after each. Every table gets the same ample room, so that one engine serves all."""
    model = read_model(source, marked_bodies=[source.nbody - 1])
    for table in model[:-1]:
        table.room = max(table.room, 80 if table is model.dofs else 320)
    model.pairs.room = model.meetings.room = 2560
    kernel, results = load_kernel(engine_probe, model), []
    for at in range(0, len(states), WIDTH):
        lanes = [np.zeros((size, WIDTH)) for size in (STATE, CONTROLS)]
        for lane, rows in zip(lanes, (states, controls), strict=True):
            lane[: len(rows[0])] = np.resize(rows[at : at + WIDTH], (WIDTH, len(rows[0]))).T
        kernel(steps, np.array(scales), *lanes)
        results.append(lanes[0][: model.layout[0].end].T)
    return np.concatenate(results)[: len(states)]


def mujoco_steps(source, count, steps, seed=0):
    """States from a few falls with random controls, the controls, what follows, and the rows that were met."""
    source.opt.tolerance, generator, data = 0, np.random.default_rng(seed), mujoco.MjData(source)
    states, controls, results, rows = [], [], [], set()
    for index in range(count):
        if index % 8 == 0:
            mujoco.mj_resetData(source, data)
            mujoco.mj_integratePos(source, data.qpos, generator.uniform(-1, 1, source.nv), 0.4 * (index > 0))
            data.qvel = generator.normal(size=source.nv)
        states.append(np.concatenate([data.qpos, data.qvel]))
        controls.append(generator.uniform(-1.5, 1.5, source.nu))
        data.ctrl = controls[-1]
        mujoco.mj_step(source, data, steps)
        mujoco.mj_rnePostConstraint(source, data)
        whole = np.average(data.xipos, axis=0, weights=source.body_mass)
        results.append(np.concatenate([*(getattr(data, name).ravel() for name in READINGS), whole, data.xpos[-1]]))
        rows |= {mujoco.mjtConstraint(kind).name for kind in data.efc_type}
        rows |= {tuple(sorted(source.geom_type[contact.geom].tolist())) for contact in data.contact}
        mujoco.mj_step(source, data, 5)
    source.opt.tolerance = mujoco.MjOption().tolerance
    return np.array(states), np.array(controls), np.array(results), rows
