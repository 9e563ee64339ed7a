"""Learning from a running robot: try a policy, judge it, then update or roll back."""

import time
from collections import deque

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.core.files import write_atomic
from feat_ros.runtime.policy import Policy
from feat_ros.training.folder import POLICY, RunFolder
from feat_ros.training.robot_steps import Step, step_costs, to_batch
from feat_ros.training.run import Run
from feat_ros.training.run_state import TrialState

# Steps are scarce, so these buy a clearer gradient: wider exploration, shorter horizons and more trust in the critics.
DEFAULTS = {
    "steps": 200_000,
    "envs": 1,
    "batch": 2048,
    "reuse": 4,
    "least_std": 0.22,
    "gamma": 0.97,
    "lam": 0.7,
    "cost_lam": 0.7,
    "delta": 0.02,
    "damping": 0.02,
    "critic_epochs": 2,
    "minibatch": 256,
    "checkpoint_seconds": 5,
}
BLOCK = 128  # steps whose mean cost counts as one sample, since violations come in bursts
WORSE_BY = 3.0  # standard errors
NO_UPDATE = dict.fromkeys(("kl", "recovery", "backtracks", "information", "std"), 0.0)


def worse(blocks: Array, good: Array, limit: float) -> bool:
    """Whether a mean cost is over the limit, and over the good policy's beyond noise (Welch's statistic)."""
    if min(len(blocks), len(good)) < 2 or blocks.mean() <= limit:
        return False
    error = (blocks.var(ddof=1) / len(blocks) + good.var(ddof=1) / len(good)) ** 0.5
    return bool(blocks.mean() - good.mean() > WORSE_BY * error)


class RobotTrainer:
    """`policy` is the one that the controller should be running. `policy.onnx` is the last that proved good."""

    def __init__(self, run: Run, folder: RunFolder) -> None:
        self.run, self.folder, self.mdp = run, folder, run.scene.mdp
        self.theta = run.learner.actor.theta
        self._good_costs = run.state.trials.arrays["good_costs"] if run.state.trials else np.zeros(0)
        self.policy: Policy = run.export()
        self.good, self._good_theta = self.policy, self.theta.clone()
        self._recent: deque[Step] = deque(maxlen=run.settings.batch * run.settings.reuse)
        self._fresh: list[Step] = []  # since the last row
        self._trial: list[Step] = []  # those of them that `policy` took
        self._judged = 0
        self._began = self._saved = time.monotonic()

    @property
    def done(self) -> bool:
        return self.run.steps >= self.run.settings.steps

    def add(self, step: Step) -> None:
        if len(step.policy_step.memory) == self.run.learner.actor.memory_size and not self.done:
            self._recent.append(step)
            self._fresh.append(step)
            if step.policy_step.identity == self.policy.identity:
                self._trial.append(step)

    def advance(self) -> dict[str, float] | None:
        """Judge the trial, and end it if it is complete or clearly bad. Returns the row that this logged."""
        run, settings = self.run, self.run.settings
        last = bool(self._fresh) and run.steps + len(self._fresh) >= settings.steps
        complete = len(self._trial) >= settings.batch
        if not (last or complete or len(self._trial) >= self._judged + BLOCK):
            return None
        self._judged = len(self._trial)
        costs = step_costs(self._trial, self.mdp) if self._trial else np.zeros(0)
        blocks = np.array([part.mean() for part in np.array_split(costs, max(1, len(costs) // BLOCK)) if len(part)])
        rolled_back = self.policy is not self.good and worse(blocks, self._good_costs, self.mdp.limits.min())
        if not (last or complete or rolled_back):
            return None
        if complete and not rolled_back:
            self.good, self._good_theta, self._good_costs = self.policy, self.theta.clone(), blocks
        figures = self._figures() | NO_UPDATE | {"rolled_back": int(rolled_back)}
        if rolled_back or last:
            self.theta.copy_(self._good_theta)
        else:
            batch = to_batch(list(self._recent), self.mdp, run.learner.actor, settings.smooth_cost)
            figures = run.learn(batch, figures)
        now = time.monotonic()
        row = run.record(self.folder, len(self._fresh), now - self._began, figures)
        self.policy = self.good if rolled_back or last else run.export()
        self._fresh, self._trial, self._judged, self._began = [], [], 0, now
        if last or now - self._saved >= settings.checkpoint_seconds:
            self.save()
        return row

    def save(self) -> None:
        """Only the last good policy is stored, so neither a resumed run nor an export meets an untried one."""
        self._saved, on_trial = time.monotonic(), self.theta.clone()
        self.theta.copy_(self._good_theta)
        self.run.state.trials = TrialState({"good_costs": self._good_costs})
        self.run.save(self.folder)
        self.theta.copy_(on_trial)
        write_atomic(self.folder.path / POLICY, self.good.data)

    def _figures(self) -> dict[str, float]:
        steps, mdp = self._fresh, self.mdp
        after, action = np.array([s.after for s in steps]), np.array([s.policy_step.action for s in steps])
        costs = step_costs(steps, mdp)
        return {
            "return": float(mdp.reward(after, action.clip(-1, 1)).mean()) * mdp.task.episode_steps,
            "cost": float(costs.mean()),
            "violations": int(costs.sum()),
            "stops": sum(step.stopped for step in steps),
        }
