"""Constrained policies, from training in MuJoCo to a running ROS 2 robot."""

import os

__version__ = "0.2.0"

# ONNX Runtime reads this once, as it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
