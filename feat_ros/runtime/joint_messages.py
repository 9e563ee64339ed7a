"""Collecting a robot's joints from messages that each hold some of them, in any order, among others."""

import math
from collections.abc import Sequence

MAX_LAYOUTS = 64  # orders of names that are remembered


class JointCollector:
    """`values` holds the position of each of `names`, then each velocity, as the robot reports them."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.values = [math.nan] * (2 * len(names))
        self._layouts: dict[tuple[str, ...], list[tuple[int, int]]] = {}
        self._stamps: dict[int, int] = {}  # of each joint that has come since the last whole set
        self._newest = -1  # of the stamps in the last whole set
        self._overdue = False  # some joints have come twice, and others not at all

    def take(
        self, stamp: int, names: Sequence[str], position: Sequence[float], velocity: Sequence[float]
    ) -> int | None:
        """Once every joint has come, the oldest of their stamps."""
        places, count = self._places(tuple(names)), len(self.names)
        for joint, place in places:
            self.values[joint] = position[place] if place < len(position) else math.nan
            self.values[count + joint] = velocity[place] if place < len(velocity) else math.nan
        if len(places) < count and stamp == self._newest:
            return None  # it belongs with the last set, so counting it would pair each part with an older one
        self._overdue |= any(joint in self._stamps for joint, _ in places)
        self._stamps.update((joint, stamp) for joint, _ in places)
        if len(self._stamps) < count:
            return None
        stamps, self._stamps, self._overdue = self._stamps.values(), {}, False
        self._newest = max(stamps)
        return min(stamps)

    def missing(self) -> str | None:
        """Names a joint that does not come, while others do."""
        if not self._overdue:
            return None
        name = next(name for joint, name in enumerate(self.names) if joint not in self._stamps)
        return f"joint '{name}' is missing"

    def problem(self) -> str | None:
        """Names a value that is not a number."""
        if math.isfinite(sum(self.values)):
            return None
        index = next((i for i, value in enumerate(self.values) if not math.isfinite(value)), 0)
        part, joint = divmod(index, len(self.names))
        return f"joint '{self.names[joint]}' has no finite {('position', 'velocity')[part]}"

    def _places(self, names: tuple[str, ...]) -> list[tuple[int, int]]:
        """Each of our joints that is among `names`, with its place there."""
        if names not in self._layouts:
            if len(self._layouts) == MAX_LAYOUTS:
                self._layouts.clear()
            self._layouts[names] = [
                (joint, names.index(name)) for joint, name in enumerate(self.names) if name in names
            ]
        return self._layouts[names]
