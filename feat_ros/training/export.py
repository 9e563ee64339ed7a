"""The actor as one self-contained ONNX file, and the way back from that file to a transfer's source."""

import base64
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
from onnx import helper
from torch import Tensor

from feat_ros import __version__
from feat_ros.core.errors import InputError, RunError
from feat_ros.learning.learner import Learner
from feat_ros.learning.shield_learner import ShieldLearner
from feat_ros.runtime.policy import MAX_BYTES, TOLERANCE, Policy, sealed
from feat_ros.sim.model_files import pack
from feat_ros.sim.scene import Scene
from feat_ros.task.definition import GYMNASIUM
from feat_ros.task.manifest import (
    FORMAT_VERSION,
    LEARNER_KEY,
    MANIFEST_KEY,
    BlindStop,
    Check,
    Gains,
    Manifest,
    Takeover,
)
from feat_ros.training.policy_graph import policy_graph

OPSET, IR_VERSION = 17, 8
STORED_CHECKS, PROBES = 4, 256


def export(
    learner: Learner, scene: Scene, training: dict[str, Any], blind_stop: BlindStop | None, takeover: Takeover | None
) -> Policy:
    """The policy, once ONNX Runtime has given the same answers as torch."""
    actor, rng = learner.actor, np.random.default_rng(0)
    mean, deviation = (
        part[: actor.layout.observations] for part in (actor.normaliser.mean, actor.normaliser.deviation)
    )
    scatter = actor.tensor(rng.standard_normal((PROBES, len(mean)), np.float32))
    scatter[0] = 0  # the first check holds the mean observation
    observation = mean + deviation * scatter
    memory = actor.tensor(rng.uniform(-1, 1, (PROBES, actor.memory_size)).astype(np.float32))
    expected = actor(observation, memory)
    task = scene.task
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        robot=scene.robot,
        task=task if task.model.startswith(GYMNASIUM) else task.model_copy(update={"model": Path(task.model).name}),
        observation=scene.mdp.observation_names,
        observation_spread=tuple(deviation.tolist()),
        memory_size=actor.memory_size,
        exploration=tuple(actor.log_std.exp().tolist()),
        training=training,
        checks=tuple(
            Check(observation=observation[i].tolist(), memory=memory[i].tolist(), action=expected[0][i].tolist())
            for i in range(STORED_CHECKS)
        ),
        drive=Gains.of(scene.mdp),
        blind_stop=blind_stop,
        shield=takeover,
    )
    model = helper.make_model(
        policy_graph(actor, scene.mdp.actuation, learner.risk_network if isinstance(learner, ShieldLearner) else None),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="feat_ros",
        producer_version=__version__,
    )
    on_host = {name: tensor.cpu() for name, tensor in learner.weights().items()}
    weights = base64.b64encode(safetensors.torch.save(on_host)).decode()
    helper.set_model_props(
        model, {MANIFEST_KEY: manifest.model_dump_json(), LEARNER_KEY: weights, **pack(task.model, scene.files)}
    )
    policy = Policy(sealed(model), "the exported policy")
    probes = observation.numpy(force=True), memory.numpy(force=True)
    pairs = list(zip(policy.act(*probes), expected, strict=True))
    if isinstance(learner, ShieldLearner):
        proposed = expected[0].roll(1, 0)
        *_, exported_risk = policy.assess(*probes, proposed.numpy(force=True))
        pairs.append((exported_risk, learner.risk(actor.features(observation, memory), proposed, expected[0])))
    for found, wanted in pairs:
        if not np.allclose(found, wanted.numpy(force=True), rtol=0, atol=TOLERANCE):
            raise RunError("the exported policy does not give the trained network's actions")
    return policy


def require_exportable(learner: Learner, scene: Scene) -> None:
    """Refuse, before any training, networks whose policy file would be too large to load."""
    graph = sum(tensor.nbytes for tensor in learner.actor.state_dict().values())
    stored = sum(tensor.nbytes for tensor in learner.weights().values()) + sum(map(len, scene.files.values()))
    size = graph + stored * 4 // 3 + (1 << 20)  # base64, and room for the manifest
    if size > MAX_BYTES:
        raise InputError(
            f"these networks would make a policy file of {size >> 20} MiB, over the limit of {MAX_BYTES >> 20} MiB; "
            "choose smaller hidden, critic_hidden or filter_hidden"
        )


def source_weights(policy: Policy) -> dict[str, Tensor]:
    """The actor and critics that `export` stored."""
    try:
        return safetensors.torch.load(base64.b64decode(policy.metadata[LEARNER_KEY]))
    except (KeyError, ValueError, safetensors.SafetensorError):
        raise InputError(
            f"{policy.origin}: the metadata key '{LEARNER_KEY}' is missing or damaged; export it again"
        ) from None
