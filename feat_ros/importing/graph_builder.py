"""Writing ONNX graphs, with operators that mean the same in every operator set from `OLDEST_OPSET` on."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from feat_ros.core.arrays import Array

OLDEST_OPSET = 9


class GraphBuilder:
    """Each method adds nodes, and returns the name of their result. Names begin with `scope`."""

    def __init__(self, scope: str) -> None:
        self.scope = scope
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def apply(self, operator: str, *inputs: str | Array | float, name: str = "", **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(np.asarray(value)) for value in inputs]
        name = name or f"{self.scope}/value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def _constant(self, value: Array, floats: type = np.float32) -> str:
        name = f"{self.scope}/constant{len(self.constants)}"
        kind = floats if value.dtype.kind == "f" else np.int64
        self.constants.append(numpy_helper.from_array(value.astype(kind), name))
        return name

    def difference(self, value: str, offset: Array) -> str:
        """`value - offset`, rounded only once, as by a script that keeps its offsets in double precision."""
        wide = self.apply("Cast", value, to=onnx.TensorProto.DOUBLE)
        return self.apply(
            "Cast", self.apply("Sub", wide, self._constant(offset, np.float64)), to=onnx.TensorProto.FLOAT
        )

    def columns(self, value: str, indices: Iterable[int]) -> str:
        return self.apply("Gather", value, np.fromiter(indices, int), axis=1)

    def join(self, *values: str, name: str = "") -> str:
        return self.apply("Concat", *values, name=name, axis=1)

    def clip(self, value: str, low: Array | float, high: Array | float, name: str = "") -> str:
        return self.apply("Min", self.apply("Max", value, low), high, name=name)

    def reshape(self, value: str, *shape: int) -> str:
        return self.apply("Reshape", value, np.array(shape, int))

    def finish(self, inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto]) -> onnx.GraphProto:
        return helper.make_graph(self.nodes, self.scope, inputs, outputs, self.constants)


def port(name: str, *shape: int | str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
