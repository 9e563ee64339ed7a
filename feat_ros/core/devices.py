"""Where physics and learning run."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

# `mjx-cpu` runs the GPU's physics on the processor, slowly, to try a model where there is no GPU.
Device = Annotated[Literal["cpu", "cuda", "mjx-cpu"], BeforeValidator(lambda name: str(name).lower())]
DEVICE_HELP = "cpu; cuda, for an NVIDIA GPU; or mjx-cpu, which runs the GPU's physics on the processor"
TORCH_DEVICE = {"cpu": "cpu", "cuda": "cuda", "mjx-cpu": "cpu"}
