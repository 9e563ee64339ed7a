"""A real robot has no timestep, and its contacts and rotors are not the model's.

Held to the model's form, a fit would put those differences down to the body and to the sensors.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.core.progress import counting
from feat_ros.fitting.shooting import Shooting

FINE_TIMESTEP = 0.0025  # seconds
PROBE_CLIPS, PROBE_STEPS = 16, 4
PACES = (0, 1, 1, 1, 1, 0.5, 0.4, 0.3, 0.2)  # of the body in each step
WORTHWHILE = 0.95  # of the scatter at the model's own timestep


def refined(search: Shooting, pause: Callable[[], None]) -> Shooting:
    """A finished `search`, carried on with a finer timestep and a free form if a few clips clearly gain by that."""
    clips = search.predictor.clips
    parts = math.ceil(round(clips.timestep / FINE_TIMESTEP, 6))
    few = clips.evenly(PROBE_CLIPS)
    coarse, fine = _continued(search, few, 1, with_form=False), _continued(search, few, parts, with_form=True)
    for _ in range(PROBE_STEPS):
        pause()
        coarse.step(pace=0.5)
        fine.step(pace=0.5)
    if not fine.scatter < WORTHWHILE * coarse.scatter:
        return search
    whole = _continued(search, np.arange(len(clips)), parts, with_form=True)
    for step in counting(len(PACES), "Refining the fit"):
        pause()
        whole.step(PACES[step])
    return whole


def _continued(search: Shooting, ids: Array, parts: int, with_form: bool) -> Shooting:
    predictor = replace(search.predictor, clips=search.predictor.clips.part(ids), parts=parts, with_form=with_form)
    return Shooting(predictor, search.has_odometry, search.values, search.starts[ids])
