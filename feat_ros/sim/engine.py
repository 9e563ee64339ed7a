"""What steps a batch of simulations. On every device their state and their bodies live in a `mujoco.batch.Batch`."""

import mujoco
import mujoco.batch
import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.core.errors import RunError

DIVERGED = {
    int(mujoco.mjtWarning.mjWARN_BADQPOS): "position",
    int(mujoco.mjtWarning.mjWARN_BADQVEL): "velocity",
    int(mujoco.mjtWarning.mjWARN_BADQACC): "acceleration",
    int(mujoco.mjtWarning.mjWARN_BADCTRL): "command",
}


class Engine:
    """MuJoCo itself, on threads. `ids` are arrays of the simulations' numbers."""

    def __init__(self, model: mujoco.MjModel, count: int, threads: int) -> None:
        self.batch = mujoco.batch.Batch(model, count, threads)
        self._ctrl, self._warning = self.batch.ctrl, self.batch.warning

    def output(self, name: str) -> Array:
        """A live array of `sensordata` or `qfrc_actuator`, as the last physics step or `forward` left it."""
        return np.asarray(self.batch.bind(name))

    def forward(self, ids: Array) -> None:
        self.batch.forward(ids)

    def take_bodies(self, ids: Array) -> None:
        """Call it after changing those rows of any field that `batch.expand` gave."""
        self.batch.set_const(ids)

    def take_fields(self, *names: str) -> None:
        """The same, for all rows of fields from which MuJoCo derives no constants."""

    def step(self, controls: Array, steps: int) -> None:
        """`controls` is `[count, steps, motors]`, or `[count, 1, motors]` if they hold throughout."""
        if controls.shape[1] == 1:
            self._ctrl[:] = controls[:, 0]
            self.batch.step(nstep=steps)
        else:
            self.batch.rollout(steps, controls, record=())
        if self._warning.any():  # MuJoCo silently restarts a simulation that blows up, which would pass for speed
            for kind, what in DIVERGED.items():
                for env in np.flatnonzero(self._warning[:, kind, 1]):
                    raise divergence(what, self._warning[env, kind, 0], int(env))


def divergence(what: str, index: int, env: int) -> RunError:
    return RunError(
        f"the simulation diverged: {what} {index} of env {env} is NaN or huge; "
        "check the model's timestep, gears and masses"
    )
