"""The one name for NumPy arrays. Docstrings give their shapes."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
