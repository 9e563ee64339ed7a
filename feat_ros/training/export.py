"""The actor as one self-contained ONNX file, and the way back from that file to a transfer's source."""

import base64
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import safetensors.torch
import torch
from onnx import helper, numpy_helper
from torch import Tensor

from feat_ros import __version__
from feat_ros.core.errors import InputError, RunError
from feat_ros.learning.actor import CLIP, Actor
from feat_ros.learning.learner import Learner
from feat_ros.runtime.policy import MAX_BYTES, MEAN, TOLERANCE, Policy, sealed
from feat_ros.sim.model_files import pack
from feat_ros.sim.scene import Scene
from feat_ros.task.definition import GYMNASIUM
from feat_ros.task.manifest import FORMAT_VERSION, LEARNER_KEY, MANIFEST_KEY, BlindStop, Check, Manifest

OPSET, IR_VERSION = 17, 8
STORED_CHECKS, PROBES = 4, 256


def export(learner: Learner, scene: Scene, training: dict[str, Any], blind_stop: BlindStop | None = None) -> Policy:
    """The policy, once ONNX Runtime has given the same answers as torch."""
    actor, rng = learner.actor, np.random.default_rng(0)
    scatter = torch.from_numpy(rng.standard_normal((PROBES, len(actor.normaliser.mean)), np.float32))
    scatter[0] = 0  # the first check holds the mean observation
    observation = actor.normaliser.mean + actor.normaliser.deviation * scatter
    memory = torch.from_numpy(rng.uniform(-1, 1, (PROBES, actor.memory_size)).astype(np.float32))
    expected = actor(observation, memory)
    task = scene.task
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        robot=scene.robot,
        task=task if task.model.startswith(GYMNASIUM) else task.model_copy(update={"model": Path(task.model).name}),
        observation=scene.mdp.observation_names,
        observation_spread=tuple(actor.normaliser.deviation.tolist()),
        memory_size=actor.memory_size,
        exploration=tuple(actor.log_std.exp().tolist()),
        training=training,
        checks=tuple(
            Check(observation=observation[i].tolist(), memory=memory[i].tolist(), action=expected[0][i].tolist())
            for i in range(STORED_CHECKS)
        ),
        blind_stop=blind_stop,
    )
    model = helper.make_model(
        _graph(actor),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="feat_ros",
        producer_version=__version__,
    )
    weights = base64.b64encode(safetensors.torch.save(learner.weights())).decode()
    helper.set_model_props(
        model, {MANIFEST_KEY: manifest.model_dump_json(), LEARNER_KEY: weights, **pack(task.model, scene.files)}
    )
    policy = Policy(sealed(model), "the exported policy")
    for found, wanted in zip(policy.act(observation.numpy(), memory.numpy()), expected, strict=True):
        if not np.allclose(found, wanted.numpy(), rtol=0, atol=TOLERANCE):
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


def _graph(actor: Actor) -> onnx.GraphProto:
    nodes: list[onnx.NodeProto] = []
    constants: list[onnx.TensorProto] = []

    def apply(operator: str, *inputs: str | Tensor, name: str = "", **attributes: int) -> str:
        names = []
        for value in inputs:
            if isinstance(value, Tensor):
                constants.append(numpy_helper.from_array(value.detach().numpy(), f"constant{len(constants)}"))
            names.append(value if isinstance(value, str) else constants[-1].name)
        nodes.append(helper.make_node(operator, names, [name or f"value{len(nodes)}"], **attributes))  # type: ignore[arg-type]
        return str(nodes[-1].output[0])

    def clip(value: str, limit: float, name: str = "") -> str:
        return apply("Clip", value, torch.tensor(-limit), torch.tensor(limit), name=name)

    def network(value: str, layers: list[tuple[Tensor, Tensor]], activation: str, name: str = "") -> str:
        for weight, bias in layers[:-1]:
            value = apply(activation, apply("Gemm", value, weight, bias))
        return apply("Gemm", value, *layers[-1], name=name)

    def port(name: str, width: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", width])

    inputs, outputs = [port("observation", len(actor.normaliser.mean))], [port("action", actor.actions)]
    features = estimate = clip(
        apply("Div", apply("Sub", "observation", actor.normaliser.mean), actor.normaliser.deviation), CLIP
    )
    if actor.filter is not None:
        layers = [(weight[0], bias[0]) for weight, bias in actor.filter.layers]
        correction = network(apply("Concat", estimate, "memory", axis=1), layers, "Relu")
        estimate = clip(apply("Add", estimate, correction), CLIP)
        features = apply("Concat", apply("Gather", "memory", torch.arange(actor.actions), axis=1), estimate, axis=1)
    clip(network(features, actor.layers, "Tanh", name=MEAN), 1.0, name="action")
    if actor.filter is not None:
        apply("Concat", "action", estimate, name="next_memory", axis=1)
        inputs.append(port("memory", actor.memory_size))
        outputs.append(port("next_memory", actor.memory_size))
    return helper.make_graph(nodes, "policy", inputs, outputs, constants)
