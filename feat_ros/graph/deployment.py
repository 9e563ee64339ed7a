"""The graph's settings with their policy and robot, checked against each other."""

from feat_ros.core.errors import InputError
from feat_ros.core.files import shipped_policy
from feat_ros.graph.arguments import GraphSettings
from feat_ros.runtime.hardware import SIM_TOPICS, Hardware, Wiring
from feat_ros.runtime.policy import Policy, load_policy
from feat_ros.runtime.readings import Assembler
from feat_ros.runtime.steering import Steering
from feat_ros.safety.clocks import LOCKSTEP_PATIENCE, REAL_TIME_PATIENCE, Clock, FollowingClock, SimulatorClock
from feat_ros.safety.handling import Handling
from feat_ros.safety.monitor import Monitor
from feat_ros.safety.position_handling import PositionHandling
from feat_ros.safety.shield import load_shield, shipped_shield
from feat_ros.safety.torque_handling import TorqueHandling

DEFAULT_BRAKE = "brake"


class Deployment:
    """Builds the plain objects that the nodes drive."""

    def __init__(self, settings: GraphSettings) -> None:
        self.settings = settings
        self.policy = load_policy(settings.policy)
        self.mdp = self.policy.mdp
        self.period = self.mdp.task.control_period
        try:
            hardware = Hardware(topics=SIM_TOPICS) if settings.simulated else settings.hardware
            self.wiring = Wiring(hardware, self.mdp, [bound.signal for bound in settings.safety.hard_limits])
        except InputError as error:
            raise InputError(f"{settings.config or 'config/hardware.yaml'}: {error}") from None
        self.topics = self.wiring.hardware.topics

    def assembler(self, after_noise: bool = False) -> Assembler:
        """For the robot's own topics, or for the noise node's, which are in the model's conventions."""
        wiring = Wiring(Hardware(), self.mdp) if after_noise else self.wiring
        aligned = after_noise or self.settings.simulated
        return Assembler(self.mdp.robot, wiring, aligned, self.settings.lockstep)

    def monitor(self) -> Monitor:
        return Monitor(
            self.handling(self.brake(), self.shield()), self.assembler(), self.steering(), self.settings.simulated
        )

    def handling(self, brake: Policy | None, shield: Policy | None = None) -> Handling:
        kind = PositionHandling if self.mdp.actuation.is_position else TorqueHandling
        return kind(self.mdp, self.settings.safety, self.wiring.limits, brake, shield)

    def steering(self) -> Steering:
        return Steering(self.mdp.command_ranges, tour=self.settings.simulated and self.mdp.task.commands.any)

    def clock(self) -> Clock:
        if self.settings.simulated:
            return FollowingClock(LOCKSTEP_PATIENCE if self.settings.lockstep else REAL_TIME_PATIENCE)
        return SimulatorClock() if self.settings.use_sim_time else Clock()

    def require_trust(self, policy: Policy) -> None:
        """Hardware asks for a scorecard that passes, unless the settings name the policy. Format 1 has none."""
        if self.settings.simulated or self.settings.despite_scores in (policy.name, policy.identity):
            return
        card, override = policy.manifest.scorecard, f"or to run it all the same, set despite_scores:={policy.identity}"
        if card and card.failures:
            raise InputError(f"{policy.origin} failed its scorecard: {card.failures[0]}; {override}")
        if card is None and policy.manifest.format_version > 1:
            raise InputError(f"{policy.origin} has no scorecard; add one with `feat evaluate --save FILE`, {override}")

    def shield(self) -> Policy | None:
        settings = self.settings
        if settings.shield is not None:
            shield = load_shield(settings.shield, self.mdp)
        else:
            shield = shipped_shield(self.mdp) if not settings.simulated or settings.train == "robot" else None
        if shield and not shield.mdp.sensors <= self.wiring.sensors:
            raise InputError(f"shield: {shield.origin} needs odometry; give hardware.topics.odom, or shield:=false")
        if shield:
            self.require_trust(shield)
        return shield

    def brake(self) -> Policy | None:
        """The brake policy, or None to stop without one."""
        name = self.settings.brake
        if name == "damping" or (name is None and self.mdp.actuation.is_position):  # that one braces instead
            return None
        brake = load_policy(name or shipped_policy(DEFAULT_BRAKE))
        if not brake.manifest.task.is_brake:
            raise InputError(f"brake: {brake.origin} was not trained to stop; train one with `feat train --task brake`")
        difference = brake.manifest.mismatch(self.mdp, but_for=["observation"])
        if difference and name:
            raise InputError(f"brake: {brake.origin} does not fit the policy's robot, where {difference}")
        if difference and not self.settings.simulated:
            raise InputError(
                "brake: the shipped brake does not fit this robot; train one with `feat train --task brake --brake-for "
                "POLICY` and give brake:=FILE, or accept brake:=damping"
            )
        if not difference and not brake.mdp.sensors <= self.wiring.sensors:
            raise InputError(f"brake: {brake.origin} needs odometry; give hardware.topics.odom")
        return None if difference else brake
