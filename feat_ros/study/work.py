"""One job of a study: train, then score. It runs in place, or in slices on a machine that shares no disk."""

import dataclasses
import json
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from feat_ros.core.devices import Device
from feat_ros.core.files import write_atomic
from feat_ros.runtime.policy import load_policy
from feat_ros.study.grid import SCORES, Job, Overrides, read_scores
from feat_ros.training.evaluate import evaluate
from feat_ros.training.loop import open_run, train

type Files = dict[str, bytes]


def _settings(job: Job) -> Overrides:
    """A study scores its runs in its own way, and reports what each method learned, accepted or not."""
    return {"verdict_episodes": 0} | job.given | {"source": job.source}


def work(root: Path, job: Job, scorings: dict[str, Overrides], device: Device, seconds: float = float("inf")) -> None:
    """Go on with `job` for about `seconds`. Paths are relative to `root`, so a study can be moved."""
    deadline = time.monotonic() + seconds
    with chdir(root):
        given = _settings(job) | {"device": device}
        path = train(job.folder, resume=True, watch=lambda *_: time.monotonic() > deadline, origin=job.folder, **given)
    if path:
        policy = load_policy(path)
        scores = {name: dataclasses.asdict(evaluate(policy, **given)) for name, given in scorings.items()}
        done = {
            "job": job.given,
            "scorings": scorings,
            "scores": scores,
            "episode_steps": policy.manifest.task.episode_steps,
        }
        write_atomic(path.with_name(SCORES), json.dumps(done).encode())


def finished(root: Path, job: Job, scorings: dict[str, Overrides]) -> bool:
    """Whether the folder holds the results of exactly this job."""
    path = root / job.folder / SCORES
    done = read_scores(path) if path.is_file() else {}
    return bool(done.get("job") == job.given and done.get("scorings") == scorings)


def begin(root: Path, job: Job) -> None:
    """Make the job's first checkpoint, which holds its task, model and source, so that it needs no other file."""
    with chdir(root), open_run(job.folder, _settings(job), True, job.folder):
        pass


def collect(root: Path, job: Job) -> Files:
    return {str(path.relative_to(root)): path.read_bytes() for path in (root / job.folder).glob("[!.]*")}


def deliver(root: Path, files: Files) -> None:
    """Write `files` in an order that leaves a folder that can be resumed, wherever it is cut short."""
    for name in sorted(files, key=lambda name: (name.endswith(SCORES), not name.endswith(".csv"), name)):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomic(root / name, files[name])


def work_elsewhere(job: Job, scorings: dict[str, Overrides], files: Files, device: Device, seconds: float) -> Files:
    with tempfile.TemporaryDirectory() as scratch:
        deliver(Path(scratch), files)
        work(Path(scratch), job, scorings, device, seconds)
        return collect(Path(scratch), job)
