"""The same simulations under MJX, MuJoCo's physics for accelerators, in single precision."""

import copy
import io
import os
from contextlib import redirect_stdout
from functools import partial
from typing import Any

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the learner shares the GPU; JAX reads this once

import jax
import mujoco
import mujoco.batch
import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.core.devices import Device
from feat_ros.core.errors import InputError
from feat_ros.sim.engine import Engine, divergence

with redirect_stdout(io.StringIO()):  # it prints that Warp, which we do not use, is missing
    from mujoco import mjx

STATE = ("qpos", "qvel", "qacc_warmstart")
OUTPUTS = ("sensordata", "qfrc_actuator")
MOST_ITERATIONS = 12  # of the solver and of its line search; all simulations wait for the slowest
LEAST_FRICTION = 1e-9  # MJX locks a joint whose dry friction is compiled in, and is exactly zero

type Fields = dict[str, Any]  # arrays by MuJoCo's names, each with a row for every simulation


class MjxEngine(Engine):
    """Resets and constants stay with MuJoCo. Each step takes the states to the device, and brings them back."""

    def __init__(self, model: mujoco.MjModel, count: int, threads: int, device: Device) -> None:
        super().__init__(model, count, threads)
        self._device = jax_device(device)
        self._model = adapted(model)
        self._put_model()  # which refuses what MJX lacks
        self._outputs = {name: self.batch.bind(name).copy() for name in OUTPUTS}
        self._bodies: Fields = {}  # the model's fields that differ between simulations
        self._compiled: Any = None

    def output(self, name: str) -> Array:
        return np.asarray(self._outputs[name])

    def forward(self, ids: Array) -> None:
        super().forward(ids)
        for name, values in self._outputs.items():
            values[ids] = self.batch.bind(name)[ids]

    def take_bodies(self, ids: Array) -> None:
        super().take_bodies(ids)
        fields = self._expanded()
        if "dof_frictionloss" in fields:
            self._allow_friction(fields["dof_frictionloss"][ids].max(0))
            fields["dof_frictionloss"] = fields["dof_frictionloss"].clip(min=LEAST_FRICTION)
        if fields.keys() != self._bodies.keys():
            self._bodies, self._compiled = jax.device_put(fields, self._device), None
            return
        rows = np.resize(ids, 1 << (len(ids) - 1).bit_length())  # each length is compiled anew
        self._bodies = _with_rows(self._bodies, rows, {name: values[rows] for name, values in fields.items()})

    def take_fields(self, *names: str) -> None:
        self._bodies |= jax.device_put({name: self.batch.expanded(name) for name in names}, self._device)

    def step(self, controls: Array, steps: int) -> None:
        batch = self.batch
        self._compiled = self._compiled or jax.jit(jax.vmap(partial(_steps, self._put_model())))
        state = {name: batch.bind(name) for name in (*STATE, "mocap_pos")}
        inputs = jax.device_put((state, controls.repeat(steps // controls.shape[1], axis=1)), self._device)
        with jax.default_matmul_precision("highest"):  # a GPU would otherwise multiply with three digits
            found = jax.device_get(self._compiled(self._bodies, *inputs))
        for what, values in (("command", controls[:, -1]), ("position", found["qpos"]), ("velocity", found["qvel"])):
            for env, index in np.argwhere(~(np.abs(values) < mujoco.mjMAXVAL)).tolist():
                raise divergence(what, index, env)
        for name, values in found.items():
            (state | self._outputs)[name][:] = values

    def _allow_friction(self, friction: Array) -> None:
        """Which joints have any dry friction is compiled in."""
        shared = self._model.dof_frictionloss
        if ((friction > 0) & (shared == 0)).any():
            shared[:], self._compiled = np.maximum(shared, friction), None

    def _expanded(self) -> Fields:
        """Those that MJX takes as data. The rest describe the model's form, or serve MuJoCo's own collision search."""
        names = (field.name for field in mjx.Model.fields() if field.type is jax.Array)
        fields = {name: self.batch.expanded(name) for name in names if name in mujoco.batch.MODEL_FIELDS}
        return {name: values for name, values in fields.items() if values is not None}

    def _put_model(self) -> Any:
        try:
            return mjx.put_model(self._model, self._device, impl="jax")
        except NotImplementedError as error:
            raise InputError(f"device: MJX cannot simulate this model ({error}); use --device cpu") from None


def jax_device(device: Device) -> Any:
    if device != "cuda":  # on several threads, large batches of Cholesky factors can wait for each other for ever
        os.environ["PJRT_NPROC"] = "1"
    try:
        return jax.devices("cuda" if device == "cuda" else "cpu")[0]
    except RuntimeError:
        raise InputError(
            "device: JAX finds no NVIDIA GPU; check `nvidia-smi`, and run `pip install '.[gpu]'` in the feat_ros "
            "source folder"
        ) from None


def adapted(original: mujoco.MjModel) -> mujoco.MjModel:
    """MJX has no sensor for the contacts of one tree of bodies. If nothing else moves, those are all the contacts."""
    model = copy.copy(original)
    model.opt.iterations = min(model.opt.iterations, MOST_ITERATIONS)
    model.opt.ls_iterations = min(model.opt.ls_iterations, MOST_ITERATIONS)
    of_tree = model.sensor_objtype == int(mujoco.mjtObj.mjOBJ_XBODY)
    if model.ntree == 1:
        is_contact = model.sensor_type == int(mujoco.mjtSensor.mjSENS_CONTACT)
        model.sensor_objtype[of_tree & is_contact] = int(mujoco.mjtObj.mjOBJ_UNKNOWN)
    return model


def _steps(shared: Any, body: Fields, state: Fields, controls: Array) -> Fields:
    """One simulation, through `[steps, motors]` controls."""
    model = shared.replace(**body)
    blank = mjx.make_data(shared, impl="jax").replace(**state)

    def step(before: Fields, control: Array) -> tuple[Fields, None]:
        after = mjx.step(model, blank.replace(ctrl=control, **before))
        return {name: getattr(after, name) for name in before}, None

    last, _ = jax.lax.scan(step, {name: getattr(blank, name) for name in (*STATE, *OUTPUTS)}, controls)
    return last


@partial(jax.jit, donate_argnums=0)
def _with_rows(fields: Fields, rows: Array, values: Fields) -> Fields:
    return {name: field.at[rows].set(values[name]) for name, field in fields.items()}
