"""Running a study's jobs, sources before their transfers, on local processes or a Ray cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path

from feat_ros.core.config import read_yaml, to_yaml, validate
from feat_ros.core.devices import Device
from feat_ros.core.errors import InputError, RunError
from feat_ros.core.files import write_atomic
from feat_ros.evaluation.episodes import EvaluationSettings
from feat_ros.study import work
from feat_ros.study.grid import STUDY_FILE, Job, Study
from feat_ros.training.folder import has_checkpoint
from feat_ros.training.run import require_device

type Submit = Callable[[Job], Future[work.Files | None]]


def run_study(
    study: Study,
    root: Path,
    workers: int = 0,
    address: str | None = None,
    slice_seconds: float = 60,
    progress: Callable[[int, int], None] = lambda done, total: None,
    device: Device = "cpu",
) -> None:
    """Skip finished jobs and resume broken ones. On Ray, a lost worker costs at most one slice."""
    if not address:
        require_device(device)
    _claim(study, root)
    jobs = study.jobs()
    waiting = {job.folder: job for job in jobs if not work.finished(root, job, study.scorings(job))}
    running: dict[Future[work.Files | None], Job] = {}
    pool = _ray(study, root, address, slice_seconds, device) if address else _local(study, root, workers, device)
    with pool as (submit, slots):
        while waiting:
            progress(len(jobs) - len(waiting), len(jobs))
            ready = [job for job in waiting.values() if job.source not in waiting and job not in running.values()]
            running |= {submit(job): job for job in ready[: (workers or slots) - len(running)]}
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job = running.pop(future)
                work.deliver(root, future.result() or {})
                if work.finished(root, job, study.scorings(job)):
                    del waiting[job.folder]
    progress(len(jobs), len(jobs))


def _claim(study: Study, root: Path) -> None:
    """A study may grow by seeds, methods and conditions, but never mixes with runs of other settings."""
    jobs, path = study.jobs(), root / STUDY_FILE
    for name, given in study.evaluations.items():
        validate(EvaluationSettings, given, f"evaluations.{name}")
    if path.is_file():
        earlier = {job.folder: job for job in validate(Study, read_yaml(path), path).jobs()}
        for job in jobs:
            if (root / job.folder).exists() and earlier.get(job.folder, job) != job:
                raise InputError(f"{root / job.folder}: this run was made with other settings; choose another --out")
    elif root.exists() and any(root.iterdir()):
        raise InputError(f"{root}: this folder is not empty and holds no study; choose another --out")
    root.mkdir(parents=True, exist_ok=True)
    write_atomic(path, to_yaml(study))


def _follow_parent() -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive it."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _local(study: Study, root: Path, workers: int, device: Device) -> Iterator[tuple[Submit, int]]:
    slots = workers or (1 if device == "cuda" else len(os.sched_getaffinity(0)))
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(slots, multiprocessing.get_context("spawn"), _follow_parent) as pool:
        try:
            yield (lambda job: pool.submit(work.work, root, job, study.scorings(job), device)), slots
        except BrokenExecutor:
            raise RunError("a worker process died; run the same command again to resume") from None
        finally:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()


@contextmanager
def _ray(study: Study, root: Path, address: str, seconds: float, device: Device) -> Iterator[tuple[Submit, int]]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    try:
        ray.init(address, log_to_driver=False, logging_level="error")
    except (ConnectionError, ValueError) as error:
        raise InputError(f"--address {address}: no Ray cluster answers: {str(error).splitlines()[0]}") from None
    gpus = int(device == "cuda")
    task = ray.remote(num_cpus=1, num_gpus=gpus, max_retries=10)(work.work_elsewhere)

    def submit(job: Job) -> Future[work.Files | None]:
        if not has_checkpoint(root / job.folder):
            work.begin(root, job)
        files = work.collect(root, job)
        return task.remote(job, study.scorings(job), files, device, seconds).future()

    try:
        slots = int(ray.cluster_resources().get("GPU" if gpus else "CPU", 0))
        if gpus and not slots:
            raise InputError(f"--address {address}: this Ray cluster has no GPU; leave out --device")
        yield submit, max(1, slots)
    except ray.exceptions.RayError as error:
        raise RunError(f"Ray: {str(error).splitlines()[-1]}; run the same command again to resume") from None
    finally:
        ray.shutdown()
