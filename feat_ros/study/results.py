"""The finished runs in a study's folder, as curves, measures and scores."""

import csv
import io
from pathlib import Path
from typing import Any

import numpy as np

from feat_ros.core.config import read_yaml, validate
from feat_ros.core.errors import InputError
from feat_ros.study.grid import SCORES, SCRATCH, STUDY_FILE, Condition, Job, Study, read_scores
from feat_ros.study.measures import MEASURES, Curve, measure


class Results:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.study = study = validate(Study, read_yaml(root / STUDY_FILE), root / STUDY_FILE)
        jobs = study.jobs()
        self.total = len(jobs)
        self._done = {job.folder: read_scores(path) for job in jobs if (path := root / job.folder / SCORES).is_file()}
        self.finished = len(self._done)
        if not self._done:
            raise InputError(f"{root}: no run of this study has finished; run `feat study` again")
        self.curves: dict[tuple[Condition, str], dict[int, Curve]] = {
            (condition, label): {
                seed: self._curve(job)
                for seed in study.seeds
                if (job := study.run(label, condition, seed)).folder in self._done
            }
            for condition in study.conditions
            for label in study.labels
        }
        self.measures = {
            (condition, label): {
                seed: measure(
                    curve,
                    None if label == SCRATCH else self.curves.get((condition, SCRATCH), {}).get(seed),
                    condition.limit,
                )
                for seed, curve in curves.items()
            }
            for (condition, label), curves in self.curves.items()
            if curves
        }

    def scores(self, jobs: list[Job], name: str) -> list[dict[str, Any]]:
        """The evaluation called `name` of each job that has one."""
        return [score for job in jobs if (score := self._done.get(job.folder, {}).get("scores", {}).get(name))]

    def per_seed(self) -> bytes:
        """A CSV file with a row for each transfer and scratch run."""
        rows = [
            [
                condition.sigma,
                condition.limit,
                label,
                seed,
                *(f"{found[name]:.6g}" if name in found else "" for name in MEASURES),
            ]
            for (condition, label), seeds in self.measures.items()
            for seed, found in seeds.items()
        ]
        return _csv(["sigma", "limit", "method", "seed", *MEASURES], rows)

    def source_scores(self) -> bytes:
        """A CSV file with a row for each evaluation of each source."""
        study = self.study
        rows = [
            [
                label,
                seed,
                name,
                f"{score['returns']['mean']:.6g}",
                f"{score['cost']['mean']:.6g}",
                score["falls"],
                score["episodes"],
            ]
            for label in study.methods
            for seed in study.seeds
            for name in study.evaluations
            for score in self.scores([study.source(label, seed)], name)
        ]
        return _csv(["method", "seed", "evaluation", "return", "cost", "falls", "episodes"], rows)

    def _curve(self, job: Job) -> Curve:
        with (self.root / job.folder / "metrics.csv").open(encoding="utf-8") as file:
            steps, returns, costs = np.array(
                [(row["steps"], row["return"], row["cost"]) for row in csv.DictReader(file)], float
            ).T
        return Curve(returns, costs, steps[0] / self._done[job.folder]["episode_steps"])


def _csv(header: list[str], rows: list[list[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    return text.getvalue().encode()
