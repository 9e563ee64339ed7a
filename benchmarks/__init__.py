"""Measurements of speed and safety. They print figures and assert nothing."""

import os
import sys
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
sys.path.append(str(Path(__file__).parents[1] / "test"))  # for the harness that starts graphs

FEAT = [sys.executable, "-P", "-m", "feat_ros"]
