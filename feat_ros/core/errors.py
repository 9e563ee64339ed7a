"""The errors that users see, and how a program reports them."""

import difflib
import platform
import sys
from collections.abc import Callable, Iterable

EXTRA_OF_MODULE = {
    "mujoco": "sim",
    "gymnasium": "sim",
    "scipy": "sim",
    "torch": "train",
    "safetensors": "train",
    "tensorboard": "train",
    "matplotlib": "report",
    "jinja2": "report",
    "rosbags": "report",
    "mcap": "robot",
    "rclpy": "jazzy",
    "viser": "view",
    "PIL": "view",
    "imageio": "view",
    "imageio_ffmpeg": "view",
    "ray": "ray",
}


class InputError(ValueError):
    """A mistake in a file, flag or argument. The message names it and says what to do."""


class RunError(RuntimeError):
    """Work that started well and cannot go on."""


def nearest(word: str, choices: Iterable[str]) -> str:
    """A hint that names the valid choice closest to `word`, or else all of them."""
    names = sorted(choices)
    close = difflib.get_close_matches(word.lower(), names, n=1)
    return f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(names)}"


def missing_extra(module: str) -> str:
    """What to install to get `module`."""
    if module == "rclpy" and platform.machine() != "x86_64":
        return "rclpy is not installed, and there are no wheels of it for this processor: install ROS 2, and source it"
    extra = EXTRA_OF_MODULE[module]
    either = "source a ROS 2 installation, or " if module == "rclpy" else ""
    return f"{module} is not installed: {either}run `pip install '.[{extra}]'` in the feat_ros source folder"


def exit_code(name: str, program: Callable[[], int | None]) -> int:
    """Run `program`, and turn each expected failure into one line and an exit code."""
    try:
        return program() or 0
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        if module not in EXTRA_OF_MODULE:
            raise
        message, code = missing_extra(module), 2
    except BrokenPipeError:
        return 141  # the reader, such as `head`, has seen enough
    except (InputError, OSError) as error:
        message, code = str(error), 2
    except RunError as error:
        message, code = str(error), 1
    except KeyboardInterrupt:
        message, code = "interrupted", 130
    print(f"{name}: {message}", file=sys.stderr)
    return code
