"""The live page's widgets: the robot in 3D, the console, plots, and the controls."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import viser
import viser.transforms
import viser.uplot

from feat_ros.core.arrays import Array
from feat_ros.reports.console import Console
from feat_ros.reports.wording import label_of
from feat_ros.sim.shapes import Figure
from feat_ros.task.robot import X, Y

TITLE = "feat_ros console"
SET_TITLE = f'<img hidden src="data:," onerror="document.title = \'{TITLE}\'">'  # viser has no setting for it
KEEP_IN_VIEW = (  # the Stop button and the state below it, however far the panel is scrolled
    "<style>div:has(+ div > [role=status]), div:has(> [role=status])"
    "{ position: sticky; top: 0; z-index: 5; background: white } div:has(> [role=status]) { top: 2rem }"
    "div:has(> div > div > div > [role=status]) { overflow: clip !important; contain: inline-size }</style>"
)
HISTORY = 100  # frames
TRUE, NOISY = "#1f6fb2", "#e08a1e"
ROOM = 1.25  # for a robot's limbs to reach further than they do at its start
VIEW_FROM = np.array((0.3, -1.0, 0.3))


class SimulationControls(NamedTuple):
    """What a page may do to a simulation, and never to a real robot."""

    reset: Callable[[], None]
    push: Callable[[], None]
    set_sigma: Callable[[float], None]
    set_policy: Callable[[str], None]
    sigma: float
    policies: Sequence[str]  # the first is running


class _PrivateServer(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """viser opens a public tunnel to the page whenever any client asks it to. This one never does."""


class Page:
    def __init__(self, figure: Figure, host: str, port: int, stop: Callable[[], None]) -> None:
        mdp = self._mdp = figure.scene.mdp
        self.server = server = _PrivateServer(host, port, TITLE, verbose=False)
        server.gui.configure_theme(control_width="large", show_logo=False, show_share_button=False)
        server.gui.main_panel.dock_right()
        self._add_robot(figure)
        server.gui.add_html(SET_TITLE + KEEP_IN_VIEW)
        self._notice = server.gui.add_html("")
        server.gui.add_button("Stop", color="red").on_click(lambda _: stop())
        self._banner = server.gui.add_html("")
        self._details = server.gui.add_html("")
        self._joystick: list[Any] = []
        self._history: deque[tuple[float, Array, Array]] = deque(maxlen=HISTORY)
        self._readings = {label_of(mdp.signals.names[c]): c for c in mdp.observed if mdp.signals.all[c].noise}
        with server.gui.add_folder("True against noisy", order=1e6):
            self._chosen = server.gui.add_dropdown("Reading", list(self._readings))
            lines = [
                viser.uplot.Series(label=name, stroke=ink, width=1.5)
                for name, ink in (("noisy", NOISY), ("true", TRUE))
            ]
            series, scales = (viser.uplot.Series(label="seconds"), *lines), {"x": viser.uplot.Scale(time=False)}
            self._plot = server.gui.add_uplot((np.zeros(1),) * 3, series, scales=scales, aspect=1.8)

    def add_controls(self, controls: SimulationControls) -> None:
        gui = self.server.gui
        with gui.add_folder("Simulation"):
            buttons = gui.add_button_group("Robot", ("Reset", "Push"))
            buttons.on_click(lambda _: controls.reset() if buttons.value == "Reset" else controls.push())
            sigma = gui.add_slider("Noise σ", 0.0, max(1.0, controls.sigma), 0.05, controls.sigma)
            sigma.on_update(lambda _: controls.set_sigma(sigma.value))
            policy = gui.add_dropdown("Policy", controls.policies)
            policy.on_update(lambda _: controls.set_policy(policy.value))
            names = ("Forward (m/s)", "Left (m/s)", "Turn (rad/s)")
            for name, (low, high) in zip(names, self._mdp.command_ranges.tolist(), strict=True):
                slider = gui.add_slider(name, min(low, 0.0), max(high, 0.0), 0.05, 0.0) if low or high else None
                self._joystick.append(slider)

    def velocity_command(self) -> tuple[float, ...] | None:
        """The joystick's, while it is off centre and someone is there to let go of it."""
        command = tuple(float(slider.value) if slider else 0.0 for slider in self._joystick)
        return command if any(command) and self.server.get_clients() else None

    def show_console(self, console: Console, now: float) -> None:
        self._notice.content = console.expiry_notice(now)
        self._banner.content, self._details.content = console.banner(now), console.details(now)

    def show_robot(self, seconds: float, true: Array, noisy: Array, pose: tuple[Array, Array]) -> None:
        self._history.append((seconds, true, noisy))
        if not self.server.get_clients():
            return
        times, trues, noisies = map(np.array, zip(*self._history, strict=True))
        column, turns = self._readings[self._chosen.value], viser.transforms.SO3.from_matrix(pose[1]).wxyz
        with self.server.atomic():
            for part, place, turn in zip(self._parts, pose[0], turns, strict=True):
                part.position, part.wxyz = place, turn
            self._floor.position = (-(true[X] % 1), -(true[Y] % 1), 0.0)
            self._plot.data = (times, noisies[:, column], trues[:, column])

    def close(self) -> None:
        self.server.flush()
        self.server.stop()

    def _add_robot(self, figure: Figure) -> None:
        scene = self.server.scene
        scene.configure_environment_map(None)  # a browser without a GPU takes seconds to prepare one, deaf to Stop
        scene.add_light_hemisphere("/sky", ground_color=(150, 150, 150), intensity=2.5, position=(0, 0, 1))
        self._floor = scene.add_grid("/floor", 24, 24)
        self._parts = [
            scene.add_mesh_simple(f"/robot/{i}", s.vertices, s.faces, color=tuple((s.colour[:3] * 255).astype(int)))
            for i, s in enumerate(figure.shapes)
        ]
        start = figure.scene.start[None]
        places, turns = figure.pose(figure.scene.state(start, np.zeros((1, figure.scene.model.nv)))[0])
        points = np.vstack(
            [s.vertices @ turn.T + place for s, place, turn in zip(figure.shapes, places, turns, strict=True)]
        )
        middle = (points.min(0) + points.max(0)) / 2
        radius = float(np.linalg.norm(points - middle, axis=1).max())
        self.server.on_client_connect(lambda client: _keep_framed(client.camera, middle, radius))


def _keep_framed(camera: viser.CameraHandle, middle: Array, radius: float) -> None:
    """Stand back far enough to show a ball, whenever the view changes shape. In between, the camera is the user's."""
    framed_for = 0.0

    def frame(_: object = None) -> None:
        nonlocal framed_for
        if camera.aspect != framed_for:
            framed_for = camera.aspect
            half_angle = np.arctan(np.tan(camera.fov / 2) * min(1.0, camera.aspect))
            camera.position, camera.look_at = middle + ROOM * radius / np.sin(half_angle) * VIEW_FROM, middle

    camera.on_update(frame)
    frame()
