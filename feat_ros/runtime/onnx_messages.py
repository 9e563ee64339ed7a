"""ONNX's protobuf messages, without the rest of its package.

`import onnx` loads ml_dtypes, which takes longer than all the rest of a node's start-up together.
"""

import importlib.machinery
import importlib.util
from typing import Any


def _load() -> Any:
    package = importlib.util.find_spec("onnx")
    spec = package and importlib.machinery.PathFinder.find_spec("onnx_ml_pb2", package.submodule_search_locations)
    if not (spec and spec.loader):
        raise ModuleNotFoundError("onnx is not installed", name="onnx")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


messages = _load()  # the same classes as `onnx.ModelProto` and the others
