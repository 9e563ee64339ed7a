"""`Actor.forward`, operator by operator, as an ONNX graph."""

import math

import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor

from feat_ros.learning.actor import CLIP, Actor
from feat_ros.learning.layout import Clock
from feat_ros.learning.regression import Regressor
from feat_ros.task.actuation import Actuation
from feat_ros.task.definition import Gait


class GraphBuilder:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def apply(self, operator: str, *inputs: str | Tensor | float, name: str = "", **attributes: int | list[int]) -> str:
        names = [value if isinstance(value, str) else self._constant(torch.as_tensor(value)) for value in inputs]
        name = name or f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))  # type: ignore[arg-type]
        return name

    def _constant(self, value: Tensor) -> str:
        self.constants.append(numpy_helper.from_array(value.numpy(force=True), f"constant{len(self.constants)}"))
        return str(self.constants[-1].name)

    def clip(self, value: str, limit: float, name: str = "") -> str:
        return self.apply("Clip", value, -limit, limit, name=name)

    def columns(self, value: str, start: int, stop: int) -> list[str]:
        """One name, or none for an empty range."""
        return [self.apply("Gather", value, torch.arange(start, stop), axis=1)] if stop > start else []

    def join(self, *values: str, name: str = "") -> str:
        return self.apply("Concat", *values, name=name, axis=1)

    def network(self, value: str, layers: list[tuple[Tensor, Tensor]], activation: str) -> str:
        for weight, bias in layers[:-1]:
            value = self.apply(activation, self.apply("Gemm", value, weight, bias))
        return self.apply("Gemm", value, *layers[-1])

    def regressor(self, value: str, network: Regressor) -> str:
        return self.network(value, [(weight[0], bias[0]) for weight, bias in network.layers], "Relu")


def policy_graph(actor: Actor, actuation: Actuation, risk: Regressor | None) -> onnx.GraphProto:
    graph, layout = GraphBuilder(), actor.layout
    mean, deviation = actor.normaliser.mean[: layout.observations], actor.normaliser.deviation[: layout.observations]
    estimate = graph.clip(graph.apply("Div", graph.apply("Sub", "observation", mean), deviation), CLIP)
    clock, next_phase = _clock(graph, actor, layout.clock) if layout.clock else ([], [])
    if actor.filter is None:
        earlier = graph.columns("memory", actor.actions, actor.past_size)
    else:
        past = graph.columns("memory", 0, actor.past_size)
        correction = graph.regressor(graph.join(estimate, *past, *clock), actor.filter)
        guess = graph.apply("Pad", estimate, torch.tensor((0, 0, 0, layout.estimated)))
        estimate, earlier = graph.clip(graph.apply("Add", guess, correction), CLIP), []
    last_action = graph.columns("memory", 0, min(actor.actions, actor.past_size))
    features = graph.join(*last_action, estimate, *earlier, *clock)
    graph.clip(graph.network(features, actor.layers, "Tanh"), 1.0, name="action")

    inputs, outputs = [_port("observation", layout.observations)], [_port("action", actor.actions)]
    if actor.memory_size:
        kept = graph.columns("memory", 0, actor.past_size - actor.frame_size)
        graph.join("action", *[estimate] * bool(actor.frames), *kept, *next_phase, name="next_memory")
        inputs.append(_port("memory", actor.memory_size))
        outputs.append(_port("next_memory", actor.memory_size))
    if actuation.is_position:
        scaled = graph.apply("Mul", "action", torch.tensor(actuation.scale).float())
        graph.apply("Add", scaled, torch.tensor(actuation.offset).float(), name="target")
        outputs.append(_port("target", actor.actions))
    if risk is not None:
        logit = graph.regressor(graph.join(features, "proposed", graph.apply("Sub", "proposed", "action")), risk)
        graph.apply("Sigmoid", logit, name="risk")
        inputs.append(_port("proposed", actor.actions))
        outputs.append(_port("risk", 1))
    return helper.make_graph(graph.nodes, "policy", inputs, outputs, graph.constants)


def _clock(graph: GraphBuilder, actor: Actor, clock: Clock) -> tuple[list[str], list[str]]:
    """The clock's values, and the next phase."""

    def largest(values: str) -> str:
        return graph.apply("ReduceMax", graph.apply("Abs", values), axes=[1])

    (phase,) = graph.columns("memory", actor.past_size, actor.memory_size)
    angle = graph.apply("Mul", phase, 2 * math.pi)
    beat = graph.join(graph.apply("Sin", angle), graph.apply("Cos", angle))
    if clock.commands:
        commands = graph.apply("Gather", "observation", torch.tensor(clock.commands), axis=1)
        drifting: str | float = 0.0
        if places := actor.remembered_velocity:
            estimate = graph.apply("Gather", "memory", actor.actions + torch.tensor(places), axis=1)
            scaled = graph.apply("Mul", estimate, actor.normaliser.deviation[places])
            drift = largest(graph.apply("Add", scaled, actor.normaliser.mean[places]))
            drifting = graph.apply("Clip", graph.apply("Sub", graph.apply("Div", drift, Gait.DRIFT), 1.0), 0.0, 1.0)
        stepping = graph.apply("Where", graph.apply("Greater", largest(commands), Gait.STILL), 1.0, drifting)
        beat = graph.apply("Mul", beat, stepping)
    advanced = graph.apply("Add", phase, clock.step)
    return [beat], [graph.apply("Sub", advanced, graph.apply("Floor", advanced))]


def _port(name: str, width: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", width])
