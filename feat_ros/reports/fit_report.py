"""The report of a fit: the ranges, what the recording cannot tell, and predicted against measured motion."""

import numpy as np

from feat_ros.fitting.fit import Fit
from feat_ros.fitting.ranges_file import headline
from feat_ros.reports.html_page import Section, panels, png, render
from feat_ros.reports.wording import label_of
from feat_ros.task.disturbance import Disturbance
from feat_ros.task.mdp import Mdp
from feat_ros.task.robot import PITCH, PITCH_RATE

CLIPS_SHOWN, JOINTS_SHOWN = 8, 3


def fit_report(fit: Fit, mdp: Mdp, title: str) -> bytes:
    ranges = [
        [name, f"{value:.3g}", "{:g} to {:g}".format(*getattr(fit.ranges, name)), _meaning(name)]
        for name, value in fit.values.items()
    ]
    motors = [[joint, f"{motor.value:.3f}", f"{motor.error:.3f}"] for joint, motor in fit.motors.items()]
    key = (
        "Clips from the end of the recording, which was not fitted. Each model starts from the state that best "
        "explains the first half of a clip, and predicts the grey half from the commands alone."
    )
    sections = [
        Section("Ranges", table=[["Disturbance", "Best value", "Range", "Meaning"], *ranges]),
        Section("What the recording cannot tell", " ".join(fit.doubts)),
        Section("Predicted against measured motion", key, _plots(fit, mdp)),
        Section("Motors", table=[["Joint", "Strength", "Standard error"], *motors]),
    ]
    return render(title, headline(fit), sections)


def _meaning(name: str) -> str:
    return str(Disturbance.model_fields[name].description)


def _plots(fit: Fit, mdp: Mdp) -> bytes:
    trial, first_joint = fit.trial, mdp.robot.positions.start
    columns = [PITCH, PITCH_RATE, *range(first_joint, mdp.robot.positions.stop)[:JOINTS_SHOWN]]
    liveliest = np.sort(np.argsort(-trial.measured[..., mdp.robot.velocities].std(1).mean(1))[:CLIPS_SHOWN])
    figure, axes = panels(len(columns), 1, 1.9)
    for axis, column in zip(axes, columns, strict=True):
        for place, clip in enumerate(liveliest):
            seconds = 1.1 * place * np.ptp(trial.seconds) + trial.seconds - trial.seconds[0]
            axis.plot(seconds, trial.measured[clip, :, column], ".", color="black", markersize=3, label="measured")
            axis.plot(seconds, trial.nominal[clip, :, column], color="#e08a1e", label="the model as it is")
            axis.plot(seconds, trial.fitted[clip, :, column], color="#1f6fb2", label="fitted")
            axis.axvspan(seconds[trial.seconds == 0][0], seconds[-1], color="#eef0f3", zorder=0)
        axis.set_ylabel(label_of(mdp.signals.names[column]))
    figure.legend(handles=axes[0].lines[:3], loc="outside upper center", ncols=3, frameon=False)
    axes[-1].set_xlabel("seconds, clip after clip")
    return png(figure)
