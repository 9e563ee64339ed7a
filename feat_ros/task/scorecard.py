"""A policy's measured figures beside their limits, as its file stores them."""

from pydantic import NonNegativeInt, PositiveInt

from feat_ros.core.config import Settings
from feat_ros.task.disturbance import Disturbance


class Figure(Settings):
    """A mean over episodes, its 95% upper bound, and the limit that the bound is held to."""

    mean: float
    bound: float
    limit: float


class Scorecard(Settings):
    """The policy passed if `failures` is empty. Each entry says which figure failed and what to try."""

    conditions: Disturbance
    episodes: PositiveInt
    seed: NonNegativeInt
    mean_return: float
    figures: dict[str, Figure]  # `cost/NAME` for each constraint, then `falls` and `stops`
    failures: tuple[str, ...]

    def lines(self) -> list[str]:
        """The scorecard as text."""
        rows = [f"{'pass' if not self.failures else 'FAIL'}, in {self.episodes:,} episodes at {self.conditions.text()}"]
        width = max(map(len, ["return", *self.figures]))
        rows.append(f"{'return':<{width}}  {self.mean_return:,.0f}")
        for name, figure in self.figures.items():
            rows.append(f"{name:<{width}}  {figure.mean:.4f}, at most {figure.bound:.4f}; limit {figure.limit:g}")
        return [*rows, *self.failures]
