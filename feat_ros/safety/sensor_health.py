"""Whether the sensors can be trusted: each topic must be sound, heard, recent, changing and true to itself."""

import math

from feat_ros.core.arrays import Array
from feat_ros.runtime.frames import Values
from feat_ros.runtime.readings import Assembler, Feed
from feat_ros.runtime.stamps import SECOND
from feat_ros.safety.sensor_ages import SensorAges
from feat_ros.safety.sensor_rates import HEIGHT_PAIRS, RateCheck, imu_pairs, joint_pairs, odometry_pairs
from feat_ros.safety.thresholds import Safety
from feat_ros.task.mdp import Mdp
from feat_ros.task.robot import HEIGHT, VZ, YAW

STILL_SECONDS = 1.0  # of identical readings that show no motion, while the robot should move
STUCK_SECONDS = 0.3  # of one joint's identical readings that show no motion, while the robot runs
MOVING = 0.3  # m/s or rad/s, in the reading itself
RUNNING = 1.0  # m/s by odometry, at which no reading can stand still
STRIDING = 3.0  # rad/s of the fastest joint: the same, without odometry
THRASHING = 2.5  # the joints' motion, in RateCheck's tolerances, at which the base cannot be still
MOTIONLESS = 0.1  # the base's motion, likewise
FROZEN = "frozen: new stamps carry the same values"


class _Activity:
    """When a topic's stamp, and each of its values, last changed."""

    def __init__(self) -> None:
        self.heard = -math.inf
        self.changes: list[float] = []
        self.stamp = -1
        self._values: Values = ()

    def take(self, feed: Feed, now: float, repeats_count: bool) -> None:
        if feed.stamp != self.stamp:
            self.heard = now
        elif repeats_count:
            self.heard, self.changes = now, []
        pairs = zip(feed.values, self._values, self.changes, strict=False)
        self.changes = [then if new == old else now for new, old, then in pairs] or [now] * len(feed.values)
        self.stamp, self._values = feed.stamp, feed.values

    @property
    def repeats(self) -> bool:
        """Whether the last reading was the same as the one before it, in every value."""
        return self.heard > max(self.changes)


class SensorHealth:
    """Our own simulator repeats its sample while it waits, and its time slips, so it is spared ages and rates."""

    def __init__(self, mdp: Mdp, assembler: Assembler, safety: Safety, simulated: bool) -> None:
        self.feeds, self._collector = assembler.feeds, assembler.collector
        self._joint_names, self._period, self._simulated = mdp.robot.joints, mdp.task.control_period, simulated
        self._least_timeout = max(safety.timeout_periods * self._period, safety.least_timeout)
        self._activity = {feed: _Activity() for feed in self.feeds}
        clocks = assembler.wiring.hardware.clocks.model_dump(exclude_none=True)
        self._ages = SensorAges(self.feeds, clocks, safety.max_age)
        pairs = joint_pairs(assembler.wiring.names), imu_pairs(with_heading=YAW in mdp.observed), odometry_pairs()
        self._rates = {feed: RateCheck(each) for feed, each in zip(self.feeds, pairs, strict=False)}
        self._checks = list(self._rates.items())
        self._height, self._height_stamp = RateCheck(HEIGHT_PAIRS), -1
        self._needs_height = HEIGHT in (*mdp.observed, *mdp.signals.columns_of(b.signal for b in mdp.task.upright))
        self._checks += [(self.feeds[-1], self._height)] * self._needs_height
        self._lie: str | None = None

    def take(self, feed: Feed, now: float) -> None:
        is_new = feed.stamp != self._activity[feed].stamp
        self._activity[feed].take(feed, now, repeats_count=self._simulated)
        if is_new and not feed.problem and not self._simulated:
            self._ages.take(feed, now)
            self._rates[feed].add(feed.clock.nanoseconds / SECOND, feed.values)

    def take_state(self, state: Array) -> None:
        """The vertical speed comes from two sensors, so the height can be checked only in a whole sample."""
        odometry = self.feeds[-1]
        if self._needs_height and not self._simulated and odometry.stamp != self._height_stamp:
            self._height_stamp = odometry.stamp
            self._height.add(odometry.clock.nanoseconds / SECOND, (state[HEIGHT], state[VZ]))

    def review(self, remember: bool) -> None:
        """The slower checks, for one topic at a time. With `remember`, a lie stands until `forgive`.

        A stuck sensor agrees with its rate again once the robot is at rest, which is no reason to trust it.
        """
        if any(check.update(feed.interval) for feed, check in self._checks):
            self._lie = (self._lie if remember else None) or self._find_lie()

    def forgive(self) -> None:
        self._lie = None
        for _, check in self._checks:
            check.clear()

    def timeout(self, feed: Feed) -> float:
        """Seconds of silence that are a fault. Sensors as slow as the policy get room to lose one sample."""
        return max(self._least_timeout, self._period + 1.5 * min(feed.interval, self._period))

    def fault(self, now: float, should_move_since: float = math.inf) -> str | None:
        for feed in self.feeds:
            if absence := self._absence(feed, now):
                return f"{feed.name}: {absence}"
        if lateness := self.lateness(now):
            return lateness
        running = self._is_running()
        for feed in self.feeds:
            if self._is_frozen(feed, now, running, should_move_since):
                return f"{feed.name}: {FROZEN}"
        return self._stuck_encoder(now, running) or self._lie

    def lateness(self, now: float) -> str | None:
        for feed in self.feeds:
            if fault := self._ages.fault(feed, now, self.timeout(feed)):
                return f"{feed.name}: {fault}"
        return None

    def doubt(self, our_time: float) -> str | None:
        """A reason not to arm that is no reason to stop. `our_time` is this computer's ROS time, in seconds."""
        for feed in () if self._simulated else self.feeds:
            if doubt := self._ages.doubt(feed, our_time):
                return f"{feed.name}: {doubt}"
        return None

    def overdue(self, now: float) -> str | None:
        """A topic that has missed a control period, which is sooner than its timeout."""
        for feed, activity in self._activity.items():
            if now - activity.heard > self._period + min(feed.interval, self._period) / 2:
                return f"{feed.name}: {self._missing_joint(feed) or 'silent'}"
        return None

    def _is_running(self) -> bool:
        joints, _, *odometry = (feed.values for feed in self.feeds)
        if odometry:
            return math.hypot(*odometry[0][-3:]) > RUNNING
        return max(map(abs, joints[len(joints) // 2 :])) > STRIDING

    def _absence(self, feed: Feed, now: float) -> str | None:
        if now - self._activity[feed].heard <= self.timeout(feed):
            return feed.problem
        return self._missing_joint(feed) or feed.problem or "silent, or its stamps stand still"

    def _missing_joint(self, feed: Feed) -> str | None:
        return self._collector.missing() if feed is self.feeds[0] else None

    def _is_frozen(self, feed: Feed, now: float, running: bool, should_move_since: float) -> bool:
        activity = self._activity[feed]
        changed = max(activity.changes)
        if not self._stands_still(feed, changed, now):
            return False
        rates = feed.values[len(feed.values) // 2 :] if feed is self.feeds[0] else feed.values[-3:]
        return (
            running or max(map(abs, rates)) > MOVING or activity.heard - max(changed, should_move_since) > STILL_SECONDS
        )

    def _stands_still(self, feed: Feed, changed: float, now: float) -> bool:
        return now - changed > self.timeout(feed) and self._activity[feed].heard - changed > self._period

    def _stuck_encoder(self, now: float, running: bool) -> str | None:
        feed, activity = self.feeds[0], self._activity[self.feeds[0]]
        if now - min(activity.changes) <= self._least_timeout:
            return None
        for position, joint in enumerate(self._joint_names):
            velocity = position + len(self._joint_names)
            changed = max(activity.changes[position], activity.changes[velocity])
            should_move = abs(feed.values[velocity]) > MOVING or (running and activity.heard - changed > STUCK_SECONDS)
            if should_move and self._stands_still(feed, changed, now):
                return f"joints: frozen: '{joint}' reads the same while the others change"
        return None

    def _find_lie(self) -> str | None:
        for feed, check in self._checks:
            if check.fault:
                return f"{feed.name}: {FROZEN if self._activity[feed].repeats else check.fault}"
        joints, imu = (self._rates[feed].motion for feed in self.feeds[:2])
        if THRASHING < joints < math.inf and imu < MOTIONLESS:
            return "imu: it shows no motion while the joints move fast"
        return None
