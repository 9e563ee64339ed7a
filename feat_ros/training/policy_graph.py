"""`Actor.forward`, operator by operator, as an ONNX graph."""

import math
from typing import Any

import numpy as np
import onnx
from torch import Tensor

from feat_ros.core.arrays import Array
from feat_ros.importing.graph_builder import GraphBuilder, port
from feat_ros.learning.actor import CLIP, Actor
from feat_ros.learning.layout import Clock
from feat_ros.learning.regression import Regressor
from feat_ros.task.actuation import Actuation
from feat_ros.task.definition import Gait


class _Graph(GraphBuilder):
    """A builder that also takes tensors, and our networks."""

    def apply(self, operator: str, *inputs: str | Array | Tensor | float, name: str = "", **attributes: Any) -> str:
        on_host = [value.numpy(force=True) if isinstance(value, Tensor) else value for value in inputs]
        return super().apply(operator, *on_host, name=name, **attributes)

    def within(self, value: str, limit: float, name: str = "") -> str:
        return self.apply("Clip", value, -limit, limit, name=name)

    def span(self, value: str, start: int, stop: int) -> list[str]:
        """One name for these columns, or none for an empty range."""
        return [self.columns(value, range(start, stop))] if stop > start else []

    def network(self, value: str, layers: list[tuple[Tensor, Tensor]], activation: str) -> str:
        for weight, bias in layers[:-1]:
            value = self.apply(activation, self.apply("Gemm", value, weight, bias))
        return self.apply("Gemm", value, *layers[-1])

    def regressor(self, value: str, network: Regressor) -> str:
        return self.network(value, [(weight[0], bias[0]) for weight, bias in network.layers], "Relu")


def policy_graph(actor: Actor, actuation: Actuation, risk: Regressor | None) -> onnx.GraphProto:
    graph, layout = _Graph("policy"), actor.layout
    mean, deviation = actor.normaliser.mean[: layout.observations], actor.normaliser.deviation[: layout.observations]
    estimate = graph.within(graph.apply("Div", graph.apply("Sub", "observation", mean), deviation), CLIP)
    clock, next_phase = _clock(graph, actor, layout.clock) if layout.clock else ([], [])
    if actor.filter is None:
        earlier = graph.span("memory", actor.actions, actor.past_size)
    else:
        past = graph.span("memory", 0, actor.past_size)
        correction = graph.regressor(graph.join(estimate, *past, *clock), actor.filter)
        guess = graph.apply("Pad", estimate, np.array((0, 0, 0, layout.estimated)))
        estimate, earlier = graph.within(graph.apply("Add", guess, correction), CLIP), []
    last_action = graph.span("memory", 0, min(actor.actions, actor.past_size))
    features = graph.join(*last_action, estimate, *earlier, *clock)
    graph.within(graph.network(features, actor.layers, "Tanh"), 1.0, name="action")

    inputs, outputs = [port("observation", "batch", layout.observations)], [port("action", "batch", actor.actions)]
    if actor.memory_size:
        kept = graph.span("memory", 0, actor.past_size - actor.frame_size)
        graph.join("action", *[estimate] * bool(actor.frames), *kept, *next_phase, name="next_memory")
        inputs.append(port("memory", "batch", actor.memory_size))
        outputs.append(port("next_memory", "batch", actor.memory_size))
    if actuation.is_position:
        scaled = graph.apply("Mul", "action", actuation.scale)
        graph.apply("Add", scaled, actuation.offset, name="target")
        outputs.append(port("target", "batch", actor.actions))
    if risk is not None:
        logit = graph.regressor(graph.join(features, "proposed", graph.apply("Sub", "proposed", "action")), risk)
        graph.apply("Sigmoid", logit, name="risk")
        inputs.append(port("proposed", "batch", actor.actions))
        outputs.append(port("risk", "batch", 1))
    return graph.finish(inputs, outputs)


def _clock(graph: _Graph, actor: Actor, clock: Clock) -> tuple[list[str], list[str]]:
    """The clock's values, and the next phase."""

    def largest(values: str) -> str:
        return graph.apply("ReduceMax", graph.apply("Abs", values), axes=[1])

    (phase,) = graph.span("memory", actor.past_size, actor.memory_size)
    angle = graph.apply("Mul", phase, 2 * math.pi)
    beat = graph.join(graph.apply("Sin", angle), graph.apply("Cos", angle))
    if clock.commands:
        commands = graph.columns("observation", clock.commands)
        drifting: str | float = 0.0
        if places := actor.remembered_velocity:
            estimate = graph.columns("memory", [actor.actions + place for place in places])
            scaled = graph.apply("Mul", estimate, actor.normaliser.deviation[places])
            drift = largest(graph.apply("Add", scaled, actor.normaliser.mean[places]))
            drifting = graph.apply("Clip", graph.apply("Sub", graph.apply("Div", drift, Gait.DRIFT), 1.0), 0.0, 1.0)
        stepping = graph.apply("Where", graph.apply("Greater", largest(commands), Gait.STILL), 1.0, drifting)
        beat = graph.apply("Mul", beat, stepping)
    advanced = graph.apply("Add", phase, clock.step)
    return [beat], [graph.apply("Sub", advanced, graph.apply("Floor", advanced))]
