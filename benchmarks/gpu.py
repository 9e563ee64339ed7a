"""Training and evaluation on a GPU, against MJX alone and against two cores."""

import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.training import CPO, Row, feat, random_controls, rate, share
from feat_ros.core.errors import InputError
from feat_ros.runtime.policy import load_policy
from feat_ros.sim.scene import Scene
from feat_ros.task.definition import load_task
from feat_ros.training.run import require_device

HORIZON, ITERATIONS = 8, 12


def bare_mjx(task: str, envs: int, device: str) -> float:
    """Control steps per second with every state kept on the device, after compiling."""
    from feat_ros.sim.mjx_engine import adapted, jax, jax_device, mjx

    scene = Scene(load_task(task))
    model = mjx.put_model(adapted(scene.model), jax_device(device), impl="jax")
    start = mjx.make_data(model, impl="jax").replace(qpos=jax.numpy.array(scene.start))
    controls = random_controls(scene, envs, HORIZON * ITERATIONS).repeat(scene.substeps, axis=1)

    def step(data: object, control: object) -> tuple[object, None]:
        return mjx.step(model, data.replace(ctrl=control)), None

    run = jax.jit(jax.vmap(lambda own: jax.lax.scan(step, start, own)[0].qpos))
    controls = jax.device_put(controls, jax_device(device))
    with jax.default_matmul_precision("highest"):
        run(controls).block_until_ready()
        began = time.perf_counter()
        run(controls).block_until_ready()
    return envs * HORIZON * ITERATIONS / (time.perf_counter() - began)


def table(folder: Path, device: str, envs: int) -> Iterator[Row]:
    try:
        require_device(device)
    except InputError as error:
        yield "Nothing was measured", str(error)
        return
    flags, rates = ("--device", device, "--envs", envs, "--batch", HORIZON * envs, "--minibatch", envs // 2), {}
    for task, more in (("tilt", CPO), ("go2", ())):
        rates[task] = rate(folder / task, "train", "--task", task, *more, *flags, steps=ITERATIONS * HORIZON * envs)
        yield f"Training ÷ MJX alone: `{task}`", share(rates[task], bare_mjx(task, envs, device))
    two_cores = rate(folder / "two cores", "train", *CPO, "--threads", 2)
    yield "HalfCheetah ÷ two cores", f"{rates['tilt'] / two_cores:.2g}×"
    if device != "cuda":
        return  # the rest would take days
    seconds = feat("evaluate", "feat_plus", "--sigma", 0.1, "--episodes", 10_000, "--verdict", "--device", device)
    yield "A verdict on 10,000 episodes", f"{seconds:.0f} s"
    seconds = feat("train", "--task", "go2", "--out", folder / "whole", *flags)
    returns = (load_policy(name).manifest.scorecard.mean_return for name in (folder / "whole", "go2"))
    yield (
        "`go2`, from the command to its scorecard",
        "{:.0f} s; return {:,.0f}, and {:,.0f} as shipped".format(seconds, *returns),
    )
