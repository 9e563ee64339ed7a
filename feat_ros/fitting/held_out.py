"""The test of a fit: what it predicts of clips that it was not fitted to."""

from dataclasses import dataclass, replace

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.fitting.clips import Clips
from feat_ros.fitting.prediction import Predictor
from feat_ros.fitting.shooting import Shooting

STEPS = 6  # of the search for the first states


@dataclass(frozen=True)
class Trial:
    """Predictions of the clips that were not fitted. Each array is `[clips, readings, state]`."""

    seconds: Array  # of each reading, from the last that its clip's first state was fitted to
    measured: Array
    nominal: Array
    fitted: Array
    columns: Array  # of the signals that the robot measures

    def error(self, predicted: Array) -> float:
        """The root of the mean square, with each signal in units of its own spread within a clip."""
        spread = self.measured[..., self.columns].std(1).mean(0) + 1e-9
        errors = (predicted - self.measured)[:, self.seconds > 0][..., self.columns] / spread
        return float(np.sqrt(np.square(errors).mean()))


def trial_of(search: Shooting, clips: Clips) -> Trial:
    """Each body finds its first states from the first half of each clip, and then predicts the second."""
    shown = (len(clips.seconds) + 1) // 2
    on_cpu = replace(search.predictor, clips=clips, device="cpu")

    def predicted(predictor: Predictor, values: Array | None) -> Array:
        beginnings = Shooting(replace(predictor, clips=clips.beginnings(shown)), search.has_odometry, values)
        for _ in range(STEPS):
            beginnings.step(pace=0)
        return np.asarray(predictor.predict([beginnings.unknowns.body(beginnings.values)], beginnings.starts[None])[0])

    nominal = predicted(replace(on_cpu, parts=1, with_form=False), None)
    fitted = predicted(on_cpu, search.values)
    seconds = clips.seconds - clips.seconds[shown - 1]
    return Trial(seconds, clips.readings, nominal, fitted, search.noise_model.measured)
