"""The last gate before the motors: a state machine that decides whose torque goes out."""

import math
from enum import StrEnum

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.runtime.readings import Sample
from feat_ros.safety.schedule import Schedule
from feat_ros.safety.stops import SightedStop, Stops


class Mode(StrEnum):
    DISARMED = "DISARMED"
    ARMED = "ARMED"
    BRAKING = "BRAKING"
    STOPPED = "STOPPED"


class Gate:
    """Each event returns the torque to publish now, or None. Torques are in the policy's order and signs.

    DISARMED -arm-> ARMED -stop-> BRAKING -at rest-> STOPPED -reset-> DISARMED
    """

    def __init__(self, stops: Stops, limits: Array, ease_seconds: float = 0.0) -> None:
        self.stops, self.limits = stops, limits
        self.mode, self.reason = Mode.DISARMED, ""
        self.sample: Sample | None = None  # the latest, while the sensors can be trusted
        self.torque = np.zeros(len(limits))  # the last that went out
        self.in_charge = False  # a robot that was never armed is not ours to move
        self.armed_at = self._sent_at = -math.inf
        self._ease_seconds = ease_seconds
        self._sighted = SightedStop(stops, limits, 0.0)
        self._blind: tuple[float, Schedule] | None = None  # when it began, and its torques
        self._blind_spells = 0

    def arm(self, now: float) -> None:
        if self.mode is Mode.DISARMED and self.sample:
            self.mode, self.reason, self.in_charge, self.armed_at = Mode.ARMED, "", True, now

    def share(self, now: float) -> float:
        """How much of the policy's torque goes out: it rises to 1 after arming."""
        return min(1.0, (now - self.armed_at) / self._ease_seconds) if self._ease_seconds else 1.0

    def command(self, torque: Array, now: float) -> Array | None:
        if self.mode is not Mode.ARMED:
            return None
        if torque.shape != self.limits.shape or not np.isfinite(torque).all():
            return self.stop("the command is not finite, or lacks a joint", now)
        return self._send(self.share(now) * torque.clip(-self.limits, self.limits), now)

    def stop(self, reason: str, now: float) -> Array | None:
        if self.mode is Mode.DISARMED:
            self.mode, self.reason = Mode.STOPPED, reason
        if self.mode is not Mode.ARMED:
            return None
        self.mode, self.reason = Mode.BRAKING, reason
        self._sighted, self._blind, self._blind_spells = SightedStop(self.stops, self.limits, now), None, 0
        return self.sense(self.sample, now)

    def stopped_elsewhere(self, reason: str, now: float) -> Array | None:
        """The deadman has already brought the robot to rest, so a brake would only stir it."""
        if self.mode in (Mode.ARMED, Mode.BRAKING):
            self.mode, self.reason = Mode.STOPPED, reason
        return self.release(now)

    def reset(self, now: float, teleported: bool = False) -> Array | None:
        """Leave STOPPED. A simulated robot that is back at its start may leave BRAKING too."""
        if self.mode is not Mode.STOPPED and not (teleported and self.mode is Mode.BRAKING):
            return None
        self.mode, self.in_charge = Mode.DISARMED, False
        return None if teleported else self.release(now)

    def release(self, now: float) -> Array | None:
        """Zero torque, since a drive repeats the last one for ever."""
        return self._send(np.zeros(len(self.limits)), now) if self.torque.any() else None

    def sense(self, sample: Sample | None, now: float) -> Array | None:
        """A new sample, or None for as long as the sensors cannot be trusted."""
        self.sample = sample
        if self.mode is Mode.ARMED and sample is None:
            return self.stop("the sensors cannot be trusted", now)
        if self.mode is Mode.BRAKING:
            if sample is None or self._blind_spells > 1:  # sensors get one second chance
                return self._brake_blind(now)
            return self._brake(sample, now)
        if self.mode is Mode.STOPPED and self.in_charge:
            if sample and self._blind is None:
                return self._send(self.stops.damping(sample.state), now)
            return self.release(now)
        return None

    def last_will(self, now: float) -> Schedule | None:
        """What must go to the motors if this gate is never heard from again."""
        if not self.in_charge:
            return None
        if self.mode is Mode.STOPPED:
            return Schedule(np.zeros(1), np.zeros((1, len(self.limits))))
        began, schedule = self._blind if self.mode is Mode.BRAKING and self._blind else (now, self._blind_stop())
        return schedule.after(now - began)

    def _brake(self, sample: Sample, now: float) -> Array | None:
        self._blind = None
        torque = self._sighted.torque(sample, now)
        if self._sighted.done:
            self.mode = Mode.STOPPED
        return None if torque is None else self._send(torque, now)

    def _brake_blind(self, now: float) -> Array | None:
        due = self._blind is None or now - self._sent_at >= self.stops.mdp.task.control_period / 2
        if self._blind is None:
            self._blind = now, self._blind_stop()
            self._blind_spells += 1
        began, schedule = self._blind
        if now - began >= schedule.seconds:
            self.mode, due = Mode.STOPPED, True
        return self._send(schedule.at(now - began), now) if due else None

    def _blind_stop(self) -> Schedule:
        times, torques = self.stops.blind(self.torque)
        return Schedule(times, torques.clip(-self.limits, self.limits))

    def _send(self, torque: Array, now: float) -> Array:
        self._sent_at = now
        self.torque = (torque if np.isfinite(torque).all() else np.zeros_like(torque)).clip(-self.limits, self.limits)
        return self.torque
