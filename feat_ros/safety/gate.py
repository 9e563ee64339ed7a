"""The last gate before the motors: a state machine that decides whose torque goes out."""

import math
from enum import StrEnum

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.runtime.policy import Policy
from feat_ros.runtime.readings import PeriodClock, Sample
from feat_ros.safety.thresholds import Safety
from feat_ros.task.manifest import BlindStop
from feat_ros.task.mdp import Mdp
from feat_ros.task.robot import VX, VZ

REST_SECONDS = 0.25  # still for this long is at rest
SLOW, SLOW_SECONDS = 4, 0.1  # under this multiple of the speeds of rest for this long, damping finishes the stop
RELEASE_SECONDS = 0.4  # over which the brake then lets go, since the joints' springs would snap back
WAKING = 10  # over this multiple, the brake takes over again
BRAKE_SECONDS = 4.0  # then damping takes over, at rest or not
FADE_SECONDS = 1.0  # of the last torque, with neither sensors nor a brake policy


class Mode(StrEnum):
    DISARMED = "DISARMED"
    ARMED = "ARMED"
    BRAKING = "BRAKING"
    STOPPED = "STOPPED"


class Gate:
    """Each event returns the torque to publish now, or None. Torques are in the policy's order and signs.

    DISARMED -arm-> ARMED -stop-> BRAKING -at rest-> STOPPED -reset-> DISARMED
    """

    def __init__(self, mdp: Mdp, limits: Array, safety: Safety, brake: Policy | None) -> None:
        self.mdp, self.limits, self.safety, self.brake = mdp, limits, safety, brake
        self.mode, self.reason = Mode.DISARMED, ""
        self.sample: Sample | None = None  # the latest, while the sensors can be trusted
        self.torque = np.zeros(len(limits))  # the last that went out
        self._held = self.torque  # the brake policy's last
        self._gears, self._damping = np.array(mdp.robot.gears), np.array(mdp.robot.damping)
        self._clock = PeriodClock(mdp.task.control_period)
        self._began = self._moved = self._fast = self._sent = -math.inf
        self._blind: tuple[float, BlindStop] | None = None
        self._blind_spells = 0
        self._in_charge = False  # a robot that was never armed is not ours to move

    def arm(self) -> None:
        if self.mode is Mode.DISARMED and self.sample:
            self.mode, self.reason, self._in_charge = Mode.ARMED, "", True

    def command(self, torque: Array, now: float) -> Array | None:
        if self.mode is not Mode.ARMED:
            return None
        if torque.shape != self.limits.shape or not np.isfinite(torque).all():
            return self.stop("the command is not finite, or lacks a joint", now)
        return self._send(torque, now)

    def stop(self, reason: str, now: float) -> Array | None:
        if self.mode is Mode.DISARMED:
            self.mode, self.reason = Mode.STOPPED, reason
        if self.mode is not Mode.ARMED:
            return None
        self.mode, self.reason = Mode.BRAKING, reason
        self._began = self._moved = self._fast = now
        self._blind, self._blind_spells, self._held = None, 0, np.zeros(len(self.limits))
        self._memory = self.brake.blank_memory() if self.brake else np.zeros(0)
        self._clock.restart()
        return self.sense(self.sample, now)

    def reset(self, now: float, teleported: bool = False) -> Array | None:
        """Leave STOPPED. A simulated robot that is back at its start may leave BRAKING too."""
        if self.mode is not Mode.STOPPED and not (teleported and self.mode is Mode.BRAKING):
            return None
        self.mode, self._in_charge = Mode.DISARMED, False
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
            self._blind = None
            return self._brake(sample, now)
        if self.mode is Mode.STOPPED and self._in_charge:
            return self._damp(sample, now) if sample and self._blind is None else self.release(now)
        return None

    def at_rest(self, state: Array, leeway: float = 1.0) -> bool:
        base, joints = np.abs(state[VX : VZ + 1]).max(), np.abs(state[self.mdp.robot.velocities]).max()
        return bool(base <= leeway * self.safety.rest_speed and joints <= leeway * self.safety.rest_joint_speed)

    def _brake(self, sample: Sample, now: float) -> Array | None:
        if not self.at_rest(sample.state):
            self._moved = now
        leeway = WAKING if now - self._fast >= SLOW_SECONDS else SLOW
        if not self.at_rest(sample.state, leeway) or self.mdp.costs(sample.state).any():  # such as on its nose
            self._fast = now
        released = (now - self._fast - SLOW_SECONDS) / RELEASE_SECONDS if self.brake else 1.0
        if (
            (now - self._moved >= REST_SECONDS and released >= 1)
            or now - self._began >= BRAKE_SECONDS
            or self.mdp.upright.broken(sample.state)
        ):
            self.mode, released = Mode.STOPPED, 1.0
        if self.brake is None or released >= 0:
            return self._damp(sample, now, self._held * max(0.0, 1 - released))
        if not self._clock.begins_period(sample.stamp):
            return None
        action, self._memory = self.brake.act(self.mdp.observe(sample.state)[None], self._memory)
        self._held = self._send(action[0] * self._gears, now)
        return self._held

    def _brake_blind(self, now: float) -> Array | None:
        fresh = self._blind is None
        if self._blind is None:
            fade = BlindStop(
                times=(0, FADE_SECONDS), actions=(tuple(self.torque / self._gears), (0,) * len(self.limits))
            )
            self._blind = now, (self.brake and self.brake.manifest.blind_stop) or fade
            self._blind_spells += 1
        began, plan = self._blind
        if now - began >= plan.times[-1]:
            self.mode = Mode.STOPPED
        elif not fresh and now - self._sent < self.mdp.task.control_period / 2:
            return None
        return self._send(plan.action(now - began) * self._gears, now)

    def _damp(self, sample: Sample, now: float, held: Array | float = 0.0) -> Array:
        return self._send(held - self._damping * sample.state[self.mdp.robot.velocities].clip(-1e6, 1e6), now)

    def _send(self, torque: Array, now: float) -> Array:
        self._sent = now
        self.torque = (torque if np.isfinite(torque).all() else np.zeros_like(torque)).clip(-self.limits, self.limits)
        return self.torque
