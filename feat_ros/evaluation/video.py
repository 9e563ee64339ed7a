"""A side view of a run, drawn without OpenGL so that it works on any host."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import imageio.v2 as imageio
import numpy as np
import scipy.spatial
from PIL import Image, ImageDraw, ImageFont

from feat_ros.core.arrays import Array
from feat_ros.core.errors import InputError
from feat_ros.core.files import absolute
from feat_ros.evaluation.episodes import EvaluationSettings, play
from feat_ros.runtime.policy import Policy
from feat_ros.safety.shield import load_shield
from feat_ros.sim.envs import Envs
from feat_ros.sim.players import ShieldedRobots
from feat_ros.sim.scene import scene_of
from feat_ros.sim.shapes import Figure
from feat_ros.task.mdp import Mdp
from feat_ros.task.robot import VX, YAW, X, Y

SECONDS, FRAME_SECONDS = 10, 0.04
WIDTH, HEIGHT, FLOOR, PIXELS_PER_METRE, FINER = 400, 256, 224, 120, 2
PAPER, INK, GROUND, ALARM = "#f6f7f9", "#1d2733", "#c9ced6", "#d1342c"


def render(policies: list[Policy], settings: EvaluationSettings, name: str | Path) -> None:
    """Write the first seconds of one episode of each policy, side by side, from the same seed."""
    path, period = absolute(name), policies[0].manifest.task.control_period
    stride = max(1, round(FRAME_SECONDS / period))
    if path.suffix.lower() not in (".mp4", ".gif", ".webp"):
        raise InputError(f"--video {name}: the name must end in .mp4, .gif or .webp")
    path.parent.mkdir(parents=True, exist_ok=True)
    panels = zip(*(_panels(policy, settings, stride) for policy in policies), strict=False)
    frames = [np.hstack(row) for row in islice(panels, round(SECONDS / period / stride))]
    if path.suffix.lower() == ".mp4":
        imageio.mimwrite(path, list(frames), fps=1 / period / stride)
    else:
        first, *rest = (Image.fromarray(frame).quantize(48, dither=Image.Dither.NONE) for frame in frames)
        first.save(path, save_all=True, append_images=rest, duration=1000 * period * stride, loop=0)


def _panels(policy: Policy, settings: EvaluationSettings, stride: int) -> Iterator[Image.Image]:
    scene = scene_of(policy)
    figure, font = Figure(scene), ImageFont.load_default(15 * FINER)
    envs, violations = Envs(scene, settings, 1, np.random.default_rng(settings.seed), 1), 0
    title = f"{policy.name}   sigma {settings.sigma[1]:g}"
    places = figure.pose(envs.state[0])[0]
    tall = max(min(1.0, 1.6 * float(np.abs(places).max())), float(places[:, 2].max()))  # zooms in on a small robot
    turns, travelled = bool(scene.mdp.command_ranges[1:].any()), 0.0
    scale = np.array((1, -1)) * PIXELS_PER_METRE * FINER / tall
    marks = 2 if tall >= 1 else 0.5  # metres between the lines on the floor
    origin = np.array((WIDTH / 2, FLOOR)) * FINER
    shield = load_shield(settings.shield, scene.mdp)
    shielded = ShieldedRobots(shield, envs) if shield else None
    for step, (_, (state,)) in enumerate(play(policy, envs, shielded)):
        broken = bool(scene.mdp.costs(state).any())
        violations += broken
        if turns:  # the camera turns with a robot that is steered
            travelled += state[scene.mdp.signals.span("body_velocity")][0] * scene.task.control_period
            state = state.copy()
            state[[X, Y, YAW]] = travelled, 0, 0
        if step % stride:
            continue
        image = Image.new("RGB", (WIDTH * FINER, HEIGHT * FINER), PAPER)
        draw = ImageDraw.Draw(image)
        draw.rectangle((0, origin[1], (WIDTH - 2) * FINER, image.height), GROUND)
        for metre in np.arange(-6, 7, marks) - state[X] % marks:
            draw.rectangle((left := origin[0] + metre * scale[0], origin[1], left + 3 * FINER, image.height), PAPER)
        for shape, place, turn in sorted(
            zip(figure.shapes, *figure.pose(state), strict=True), key=lambda part: -part[1][1]
        ):
            points = (shape.vertices @ turn.T + place)[:, ::2] * scale + origin
            outline = points[scipy.spatial.ConvexHull(points).vertices].ravel().tolist()
            draw.polygon(outline, ALARM if broken else tuple((shape.colour[:3] * 255).astype(int)), INK, FINER)
        draw.text((20, 16), title, INK, font)
        draw.text((20, 56), _speeds(scene.mdp, state), INK, font)
        draw.text((image.width - 24, 16), f"violations {violations}", ALARM if violations else INK, font, anchor="ra")
        yield image.reduce(FINER)


def _speeds(mdp: Mdp, state: Array) -> str:
    if not mdp.task.commands.any:
        return f"{state[VX]:z.1f} m/s"
    ahead, left, turn = state[mdp.signals.span("command")]
    steering = f", {left:z.1f} left, {turn:z.1f} rad/s" if mdp.command_ranges[1:].any() else ""
    return f"{state[mdp.signals.span('body_velocity')][0]:z.1f} m/s; told {ahead:z.1f}{steering}"
