"""The last gate before the motors: a state machine that decides whose command goes out."""

import math
from enum import StrEnum

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.runtime.readings import Sample
from feat_ros.safety.handling import Handling
from feat_ros.safety.schedule import Schedule
from feat_ros.task.actuation import Actuation

PLAN_SECONDS = 0.01  # between two outputs of the gate's own, unless a limit asks for one sooner


class Mode(StrEnum):
    DISARMED = "DISARMED"
    ARMED = "ARMED"
    BRAKING = "BRAKING"
    STOPPED = "STOPPED"


class Gate:
    """Each event returns the output to publish now, or None. `Handling` says what an output is.

    DISARMED -arm-> ARMED -stop-> BRAKING -at rest-> STOPPED -reset-> DISARMED

    A real robot is armed gently: it rises if it must, and the policy is eased in. A `simulated` one begins as an
    episode of training does.
    """

    def __init__(self, handling: Handling, simulated: bool = False) -> None:
        self.handling = handling
        self.mode, self.reason = Mode.DISARMED, ""
        self.sample: Sample | None = None  # the latest, while the sensors can be trusted
        self.output = self._wanted = handling.limp(handling.mdp.actuation.standing)  # as sent, and before the limits
        self.in_charge = False  # a robot that was never armed is not ours to move
        self.rising: Schedule | None = None  # while ARMED, until `hand_over`
        self.armed_at = self._sent_at = -math.inf
        self._simulated = simulated
        self._ease_seconds = 0.0 if simulated else handling.safety.ease_in
        self._sighted = handling.sighted_stop(self.output, False, 0.0)
        self._blind: tuple[float, Schedule] | None = None  # when it began, and its outputs
        self._blind_spells = 0

    @property
    def policy_drives(self) -> bool:
        return self.mode is Mode.ARMED and self.rising is None

    def arm(self, now: float) -> None:
        if self.mode is Mode.DISARMED and self.sample:
            self.mode, self.reason, self.in_charge, self.armed_at = Mode.ARMED, "", True, now
            self.rising = None if self._simulated else self.handling.rise(self.sample.state)

    def has_risen(self, now: float) -> bool:
        """Whether it is time to judge the robot's stance, and to `hand_over`."""
        return self.rising is not None and now - self.armed_at >= self.rising.seconds

    def hand_over(self) -> None:
        self.rising = None

    def share(self, now: float) -> float:
        """How much of the policy's torque goes out: it rises to 1 after arming."""
        return min(1.0, (now - self.armed_at) / self._ease_seconds) if self._ease_seconds else 1.0

    def is_sound(self, command: Array) -> bool:
        return command.shape == self.handling.limits.shape and bool(np.isfinite(command).all())

    def command(self, command: Array, now: float, drive: Actuation | None = None) -> Array | None:
        """The policy's torques or targets, or those of a shield with its own `drive`."""
        if self.mode is not Mode.ARMED:
            return None
        if not self.is_sound(command):
            return self.stop("the command is not finite, or lacks a joint", now)
        if self.rising:
            return None
        return self._send(self.handling.of_command(command, drive or self.handling.mdp.actuation, self.share(now)), now)

    def stop(self, reason: str, now: float) -> Array | None:
        if self.mode is Mode.DISARMED:
            self.mode, self.reason = Mode.STOPPED, reason
        if self.mode is not Mode.ARMED:
            return None
        self._sighted = self.handling.sighted_stop(self.output, self.policy_drives, now)
        self.mode, self.reason, self.rising = Mode.BRAKING, reason, None
        self._blind, self._blind_spells, self._sent_at = None, 0, -math.inf
        return self.sense(self.sample, now)

    def stopped_elsewhere(self, reason: str, now: float) -> Array | None:
        """The deadman has already brought the robot to rest, so a brake would only stir it."""
        if self.mode in (Mode.ARMED, Mode.BRAKING):
            self.mode, self.reason, self.rising = Mode.STOPPED, reason, None
        return self.release(now)

    def reset(self, now: float, teleported: bool = False) -> Array | None:
        """Leave STOPPED. A simulated robot that is back at its start may leave BRAKING too."""
        if self.mode is not Mode.STOPPED and not (teleported and self.mode is Mode.BRAKING):
            return None
        self.mode, self.in_charge = Mode.DISARMED, False
        return None if teleported else self.release(now)

    def release(self, now: float) -> Array | None:
        """Go limp, since a drive repeats its last command for ever."""
        limp = self.handling.limp(self._wanted)
        return None if np.array_equal(limp, self._wanted) else self._send(limp, now)

    def sense(self, sample: Sample | None, now: float) -> Array | None:
        """A new sample, or None for as long as the sensors cannot be trusted."""
        self.sample = sample
        if self.mode is Mode.ARMED:
            if sample is None:
                return self.stop("the sensors cannot be trusted", now)
            return self._play(self.rising.at(now - self.armed_at), now) if self.rising else self._hold(now)
        if self.mode is Mode.BRAKING:
            if sample is None or self._blind_spells > self.handling.blind_spells:
                return self._brake_blind(now)
            return self._brake(sample, now)
        if self.mode is Mode.STOPPED and self.in_charge:
            if sample and self._blind is None:
                return self._play(self.handling.settled(self._wanted, sample.state), now)
            return self.release(now)
        return None

    def last_will(self, now: float) -> Schedule | None:
        """What must go to the motors if this gate is never heard from again."""
        if not self.in_charge:
            return None
        if self.mode is Mode.STOPPED:
            return Schedule(np.zeros(1), self.handling.limp(self.output)[None])
        if self.mode is Mode.ARMED:
            return self.handling.blind_stop(self.output, self.policy_drives)
        began, schedule = self._blind or (now, self.handling.blind_stop(self.output, self._sighted.moving))
        return schedule.after(now - began)

    def _brake(self, sample: Sample, now: float) -> Array | None:
        self._blind = None
        output = self._sighted.output(sample, now)
        if self._sighted.done:
            self.mode, self._sent_at = Mode.STOPPED, -math.inf
        return self._hold(now) if output is None else self._send(output, now)

    def _brake_blind(self, now: float) -> Array | None:
        if self._blind is None:
            self._blind = now, self.handling.blind_stop(self.output, self._sighted.moving)
            self._blind_spells, self._sent_at = self._blind_spells + 1, -math.inf
        began, schedule = self._blind
        if now - began >= schedule.seconds:
            self.mode, self._sent_at = Mode.STOPPED, -math.inf
        return self._play(schedule.at(now - began), now)

    def _play(self, output: Array, now: float) -> Array | None:
        return self._send(output, now) if now - self._sent_at >= PLAN_SECONDS - 1e-6 else self._hold(now)

    def _hold(self, now: float) -> Array | None:
        """The torque that a target implies changes with every sample, and must stay within its limit."""
        if self._simulated or np.array_equal(self._limited(self._wanted), self.output):
            return None
        return self._send(self._wanted, now)

    def _limited(self, output: Array) -> Array:
        limited = self.handling.limited(output, self.sample.state if self.sample else None)
        return limited if np.isfinite(limited).all() else self.handling.limp(self.output)

    def _send(self, output: Array, now: float) -> Array:
        self._sent_at = now
        self._wanted = output if np.isfinite(output).all() else self.handling.limp(self.output)
        self.output = self._limited(self._wanted)
        return self.output
