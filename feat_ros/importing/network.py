"""A foreign network as a function of flat rows: from its input and recurrent state, to its output and next state."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from feat_ros.core.arrays import Array
from feat_ros.core.errors import InputError, nearest
from feat_ros.importing.graph_builder import GraphBuilder, port
from feat_ros.importing.onnx_file import opset, parts

PREFIX = "network/"  # keeps its names apart from the wrapper's
MAX_PORT_SIZE = 1 << 16
FLOAT_KINDS = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.FLOAT16)
DIRECTION_WORDS = {"in", "input", "prev", "out", "output", "next", "new"}
IR_VERSION = 8  # or the network's own, if that is later


class Input(NamedTuple):
    name: str
    shape: tuple[int, ...]  # for one robot: an axis of free length counts as 1
    kind: int

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Network:
    """The first input is the observation, and the others are recurrent state.

    `output` names the actions, if they are not the first output. `next_states` names the output that follows each
    state input, where the names do not show it.
    """

    def __init__(self, model: onnx.ModelProto, origin: str, output: str | None, next_states: Mapping[str, str]) -> None:
        self._model, self.origin = model, origin
        weights = {tensor.name for tensor in model.graph.initializer}
        inputs = [self._input(each) for each in model.graph.input if each.name not in weights]
        if not inputs or not model.graph.output:
            raise InputError(f"{origin}: the network needs an input and an output")
        self.observation, *self.states = inputs
        zeros = {each.name: np.zeros(each.shape, helper.tensor_dtype_to_np_dtype(each.kind)) for each in inputs}
        answers = answers_of(model, zeros, origin)
        self._output_sizes = {name: int(np.size(answer)) for name, answer in answers.items()}
        self.output = self._known_output(output or next(iter(answers)))
        self.output_size = self._output_sizes[self.output]
        for name in next_states.keys() - {state.name for state in self.states}:
            raise InputError(f"{origin}: the layout's `state` names '{name}', which is none of its further inputs")
        self._next_states = [self._next_state(state, next_states.get(state.name)) for state in self.states]
        self.state_size = sum(state.size for state in self.states)
        self._graph = _renamed(model.graph)

    def _input(self, value: onnx.ValueInfoProto) -> Input:
        tensor = value.type.tensor_type
        found = Input(value.name, tuple(max(axis.dim_value, 1) for axis in tensor.shape.dim), tensor.elem_type)
        if found.kind not in FLOAT_KINDS:
            raise InputError(f"{self.origin}: the input '{found.name}' must be a tensor of floats")
        if found.size > MAX_PORT_SIZE:
            raise InputError(f"{self.origin}: the input '{found.name}' is over the limit of {MAX_PORT_SIZE:,} values")
        return found

    def _known_output(self, name: str) -> str:
        if name not in self._output_sizes:
            raise InputError(f"{self.origin}: it has no output '{name}'; {nearest(name, self._output_sizes)}")
        return name

    def _next_state(self, state: Input, named: str | None) -> str:
        if named:
            candidates = [self._known_output(named)]
        else:
            candidates = [name for name in self._output_sizes if _stem(name) == _stem(state.name)]
        if len(candidates) != 1 or self._output_sizes[candidates[0]] != state.size:
            raise InputError(
                f"{self.origin}: nothing feeds its input '{state.name}' of {state.size} values. If that is recurrent "
                f"state, name the output of that size in a layout file, as `state: {{{state.name}: OUTPUT}}`"
            )
        return candidates[0]

    def model_of(self, graph: onnx.GraphProto) -> onnx.ModelProto:
        """A model for a graph that holds this network."""
        operators = helper.make_opsetid("", opset(self._model))
        return helper.make_model(graph, opset_imports=[operators], ir_version=max(IR_VERSION, self._model.ir_version))

    def row_by_row(self, graph: GraphBuilder, rows: str) -> str:
        """Adds the network to `graph`. Each robot has a run of its own, as an export for a batch of 1 requires."""
        body = GraphBuilder("one_robot")
        row, start = "one_robot/row", 0
        for each in (self.observation, *self.states):
            values = body.apply("Gather", row, np.arange(start, start + each.size))
            body.apply("Cast", body.reshape(values, *each.shape), to=each.kind, name=PREFIX + each.name)
            start += each.size
        self._copy_into(body)
        flat = [body.reshape(_as_float(body, name), -1) for name in (self.output, *self._next_states)]
        answer = body.apply("Concat", *flat, axis=0)
        ports = [port(row, start)], [port(answer, self.output_size + self.state_size)]
        return graph.apply("Scan", rows, body=body.finish(*ports), num_scan_inputs=1)

    def all_at_once(self, graph: GraphBuilder, rows: str) -> str:
        """Faster than `row_by_row`, but right only for some networks, and for none with a state."""
        batch = graph.reshape(rows, -1, *self.observation.shape[1:])
        graph.apply("Cast", batch, to=self.observation.kind, name=PREFIX + self.observation.name)
        self._copy_into(graph)
        return graph.reshape(_as_float(graph, self.output), -1, self.output_size)

    def _copy_into(self, graph: GraphBuilder) -> None:
        graph.nodes += self._graph.node
        graph.constants += self._graph.initializer


def answers_of(model: onnx.ModelProto, inputs: dict[str, Array], origin: str) -> dict[str, Array]:
    """Each output of one run of `model`."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
        )
        answers = session.run(None, inputs)
    except Exception as error:  # ONNX Runtime's errors share no other base class
        raise InputError(f"{origin}: ONNX Runtime cannot run it: {str(error).splitlines()[0]}") from None
    return {output.name: answer for output, answer in zip(session.get_outputs(), answers, strict=True)}


def _as_float(graph: GraphBuilder, output: str) -> str:
    return graph.apply("Cast", PREFIX + output, to=onnx.TensorProto.FLOAT)


def _stem(name: str) -> list[str]:
    """What `h_in` shares with `h_out`, and `state` with `next_state`."""
    return [word for word in re.findall(r"[a-z]+|\d+", name.lower()) if word not in DIRECTION_WORDS]


def _renamed(original: onnx.GraphProto) -> onnx.GraphProto:
    """A copy in which every value's name begins with `PREFIX`. An empty name stands for an omitted input."""
    graph = onnx.GraphProto()
    graph.CopyFrom(original)
    for node in parts(graph, onnx.NodeProto):
        for names in (node.input, node.output):
            names[:] = [name and PREFIX + name for name in names]
    for scope in parts(graph, onnx.GraphProto):
        for value in (*scope.input, *scope.output, *scope.value_info, *scope.initializer):
            value.name = PREFIX + value.name
    return graph
