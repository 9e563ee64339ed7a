"""The live page: the robot in 3D, its pitch against the limit, true against noisy readings, and its state."""

from collections import deque

import numpy as np
import viser
import viser.transforms
import viser.uplot

from feat_ros.core.arrays import Array
from feat_ros.sim.shapes import Figure
from feat_ros.task.robot import PITCH, VX, X, Y

HISTORY = 100  # frames
TRUE, NOISY, LIMIT = "#1f6fb2", "#e08a1e", "#d1342c"


class Page:
    def __init__(self, figure: Figure, host: str, port: int) -> None:
        mdp = figure.scene.mdp
        self.server = server = viser.ViserServer(host, port, "feat_ros", verbose=False)
        server.gui.configure_theme(
            control_layout="fixed", control_width="large", show_logo=False, show_share_button=False
        )
        server.initial_camera.position, server.initial_camera.look_at = (0.8, -2.4, 1.2), (0.0, 0.0, 0.5)
        self._floor = server.scene.add_grid("/floor", 24, 24)
        self._parts = [
            server.scene.add_mesh_simple(
                f"/robot/{i}", s.vertices, s.faces, color=tuple((s.colour[:3] * 255).astype(int))
            )
            for i, s in enumerate(figure.shapes)
        ]
        self._fields = {
            name: server.gui.add_text(name, "", disabled=True) for name in ("Safety state", "Violations", "Speed")
        }
        bounds = [b for b in (*mdp.task.constraints.values(), *mdp.task.upright) if b.signal == "pitch"]
        self._limits = [edge for edge in (bounds[0].low, bounds[0].high) if np.isfinite(edge)] if bounds else []
        self._history: deque[tuple[float, Array, Array]] = deque(maxlen=HISTORY)
        self._signals = mdp.signals.names
        self._pitch = self._plot("Pitch (rad)", len(self._limits))
        self._chosen = server.gui.add_dropdown(
            "Reading", mdp.observation_names, initial_value=mdp.observation_names[-1]
        )
        self._reading = self._plot("True against noisy", 0)

    def _plot(self, title: str, limits: int) -> viser.GuiUplotHandle:
        lines = [("noisy", NOISY), ("true", TRUE), *[("limit", LIMIT)] * limits]
        series = (
            viser.uplot.Series(label="s"),
            *(viser.uplot.Series(label=label, stroke=colour, width=1.5) for label, colour in lines),
        )
        data = (np.zeros(1),) * len(series)
        return self.server.gui.add_uplot(
            data, series, title=title, scales={"x": viser.uplot.Scale(time=False)}, aspect=1.6
        )

    def show(
        self, seconds: float, true: Array, noisy: Array, pose: tuple[Array, Array], mode: str, violations: int
    ) -> None:
        self._history.append((seconds, true, noisy))
        if not self.server.get_clients():
            return
        times, trues, noisies = map(np.array, zip(*self._history, strict=True))
        column = self._signals.index(self._chosen.value)
        with self.server.atomic():
            for part, place, turn in zip(
                self._parts, pose[0], viser.transforms.SO3.from_matrix(pose[1]).wxyz, strict=True
            ):
                part.position, part.wxyz = place, turn
            self._floor.position = (-(true[X] % 1), -(true[Y] % 1), 0.0)
            for field, text in zip(self._fields.values(), (mode, str(violations), f"{true[VX]:.1f} m/s"), strict=True):
                field.value = text  # type: ignore[misc]  # viser's setter is hidden from mypy
            limits = (np.full(len(times), edge) for edge in self._limits)
            self._pitch.data = (times, noisies[:, PITCH], trues[:, PITCH], *limits)
            self._reading.data = (times, noisies[:, column], trues[:, column])
