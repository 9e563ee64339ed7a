"""The loop of `train:=robot`. Each step leaves its result in the folder, so a broken run goes on where it was."""

import csv
import io
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from feat_ros.adapting.trial import BLOCK, driven, standard_on_robot, to_outcomes
from feat_ros.bags.reader import Recording
from feat_ros.core.config import Settings, read_yaml, to_yaml, validate
from feat_ros.core.errors import InputError
from feat_ros.core.files import write_atomic
from feat_ros.evaluation.acceptance import trial_objections
from feat_ros.fitting.fit import fit
from feat_ros.fitting.motion import read_motion
from feat_ros.fitting.ranges_file import headline, ranges_file
from feat_ros.runtime.handover import Rounds
from feat_ros.runtime.hardware import Hardware
from feat_ros.runtime.policy import Policy, load_policy
from feat_ros.safety.period_record import Driver, PeriodRecord
from feat_ros.sim.scene import scene_of
from feat_ros.task.manifest import require_version
from feat_ros.training.folder import POLICY, has_checkpoint
from feat_ros.training.loop import Watcher, train
from feat_ros.training.recipes import adaptation_settings
from feat_ros.training.run import Run

FORMAT_VERSION = 1
BASELINE, BAG, PERIODS, FIT = "baseline", "bag", "periods.csv", "fit.yaml"
AGAIN, TRANSFER, TRIAL, VERDICT = "again", "transfer", "trial", "verdict.yaml"


class Robot(Protocol):
    """The running robot, and the node that the loop runs in. Any method may raise to end the loop."""

    def drive(self, policy: Policy, bag: Path, is_enough: Callable[[list[PeriodRecord]], bool]) -> list[PeriodRecord]:
        """Have `policy` drive, and record that, until its periods are enough. It asks after each one."""

    def keep(self, policy: Policy) -> None:
        """From now on, this is the policy that drives outside trials."""

    def pause(self) -> None:
        """Called every few seconds of computing."""

    def say(self, text: str) -> None: ...


class Verdict(Settings):
    """How a round ended."""

    format_version: int = FORMAT_VERSION
    objections: tuple[str, ...]  # none means that its policy was kept
    is_enough: bool  # the kept policy passed its scorecard, and kept its limits on the robot


class Adaptation:
    """`hardware` is None for our simulator. `training` are settings of the transfers."""

    def __init__(
        self, folder: Path, source: Policy, rounds: Rounds, training: dict[str, Any], hardware: Hardware | None
    ) -> None:
        self.folder, self._rounds, self._training, self._hardware = folder, rounds, training, hardware
        self.good = load_policy(folder / POLICY) if (folder / POLICY).is_file() else source
        self._task = self.good.manifest.task
        self._standard = standard_on_robot(self._task)
        self._periods = round(rounds.seconds / self._task.control_period)
        adaptation_settings(training, self.good)  # a mistake in them is raised now

    def run(self, robot: Robot, watch: Watcher) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        write_atomic(self.folder / POLICY, self.good.data)
        robot.keep(self.good)
        latest = self.folder / BASELINE  # the drive that the next round fits
        baselines = [self._drive(robot, self.good, latest, [])]  # a trial answers to all, so the bar cannot creep
        for number in range(1, self._rounds.rounds + 1):
            folder = self.folder / f"round{number}"
            verdict = self._round(robot, watch, folder, latest, baselines)
            if not verdict.objections:
                self.good = load_policy(folder / TRANSFER)
                write_atomic(self.folder / POLICY, self.good.data)
                robot.keep(self.good)
                latest = folder / TRIAL
                baselines.append(_read_periods(latest))
            outcome = f"kept policy {self.good.identity}" if not verdict.objections else " ".join(verdict.objections)
            robot.say(f"round {number}: {outcome}")
            if verdict.is_enough:
                return

    def _round(
        self, robot: Robot, watch: Watcher, folder: Path, latest: Path, baselines: list[list[PeriodRecord]]
    ) -> Verdict:
        if (folder / VERDICT).is_file():
            verdict = validate(Verdict, read_yaml(folder / VERDICT), folder / VERDICT)
            require_version(verdict.format_version, FORMAT_VERSION, folder / VERDICT)
            return verdict
        folder.mkdir(exist_ok=True)
        objections, is_enough = self._transfer(watch, folder, self._ranges(robot, latest)), False
        if not objections:
            candidate = load_policy(folder / TRANSFER)
            robot.say(f"trying policy {candidate.identity}")
            trial = self._drive(robot, candidate, folder / TRIAL, baselines)
            outcomes = to_outcomes(trial, self._task)
            robot.say(f"the shield drove {outcomes.shielded.sum() / outcomes.steps.sum():.0%} of the trial")
            objections = [f"on the robot, {reason}." for reason in self._objections(trial, baselines)]
            card, shares = candidate.manifest.scorecard, outcomes.costs.mean(0)
            is_enough = bool(card and not card.failures and all(shares <= list(self._standard.costs.values())))
        verdict = Verdict(objections=tuple(objections), is_enough=is_enough and not objections)
        write_atomic(folder / VERDICT, to_yaml(verdict))
        return verdict

    def _ranges(self, robot: Robot, drive: Path, may_record: bool = True) -> Path:
        """The fit of a drive. If it cannot be fitted, as when nobody steered, the robot drives once more."""
        try:
            if not (drive / FIT).is_file():
                self._fit(robot, drive / BAG, drive / FIT)
            return drive / FIT
        except InputError as error:
            was_driven = (drive / AGAIN / PERIODS).is_file()
            if not (was_driven or may_record):
                raise
            robot.say(str(error))
        self._drive(robot, self.good, drive / AGAIN, [])
        return self._ranges(robot, drive / AGAIN, may_record and was_driven)

    def _fit(self, robot: Robot, bag: Path, path: Path) -> None:
        robot.say("fitting the simulator; the robot may rest until the next trial")
        motion = read_motion(Recording(bag), self.good.mdp, self._hardware)
        found = fit(motion, scene_of(self.good), str(bag), int(self._training.get("threads", 0)), robot.pause)
        write_atomic(path, ranges_file(found).encode())
        robot.say(headline(found))

    def _transfer(self, watch: Watcher, folder: Path, ranges: Path) -> list[str]:
        """Why its policy is not worth a trial. Each round has a seed of its own, so a refused one is not repeated."""
        given: dict[str, Any] = {}
        if not has_checkpoint(folder / TRANSFER):
            given = adaptation_settings(read_yaml(ranges) | self._training, self.good)
            given |= {"source": str(self.folder / POLICY), "seed": int(given.get("seed", 0)) + _number(folder)}
        if not train(folder / TRANSFER, resume=True, watch=watch, origin="training", **given):
            raise KeyboardInterrupt  # `watch` asked for it, and there is a checkpoint
        judgement = Run.load(folder / TRANSFER).state.judgement
        assert judgement
        return [f"in the fitted simulator, {reason}." for reason in judgement.objections]

    def _drive(
        self, robot: Robot, policy: Policy, folder: Path, baselines: list[list[PeriodRecord]]
    ) -> list[PeriodRecord]:
        """It ends early once the policy is a lost cause."""
        count = 0

        def is_enough(records: list[PeriodRecord]) -> bool:
            nonlocal count
            count += driven(records[-1:])
            is_news = count and (count % BLOCK == 0 or records[-1].driver is Driver.FAULT_STOP or records[-1].fallen)
            return count >= self._periods or bool(is_news and self._objections(records, baselines))

        if not (folder / PERIODS).is_file():
            if (folder / BAG).exists():  # cut short, but the user's all the same
                spare = next(path for n in itertools.count(1) if not (path := folder / f"{BAG}-cut{n}").exists())
                (folder / BAG).rename(spare)
            _write_periods(folder, robot.drive(policy, folder / BAG, is_enough), list(self._task.constraints))
        return _read_periods(folder)

    def _objections(self, trial: list[PeriodRecord], baselines: list[list[PeriodRecord]]) -> list[str]:
        ours, share_done = to_outcomes(trial, self._task), min(1.0, driven(trial) / self._periods)
        theirs = (to_outcomes(baseline, self._task) for baseline in baselines)
        reasons = (why for each in theirs for why in trial_objections(ours, self._standard, each, share_done))
        return list(dict.fromkeys(reasons))


def _number(folder: Path) -> int:
    return int(folder.name.removeprefix("round"))


def _write_periods(folder: Path, records: list[PeriodRecord], constraints: list[str]) -> None:
    names = [*PeriodRecord._fields[:-2], *(f"{part}/{name}" for part in ("cost", "value") for name in constraints)]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([names, *(record.pack().tolist() for record in records)])
    write_atomic(folder / PERIODS, text.getvalue().encode())


def _read_periods(folder: Path) -> list[PeriodRecord]:
    try:
        return [PeriodRecord.unpack(row) for row in np.loadtxt(folder / PERIODS, delimiter=",", skiprows=1, ndmin=2)]
    except ValueError:
        raise InputError(f"{folder / PERIODS}: damaged; delete it to drive that part again") from None
