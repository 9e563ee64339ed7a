"""The monitor's use of a shield: one robot, whose commands may repeat, and whose policy comes and goes."""

from feat_ros.core.arrays import Array
from feat_ros.runtime.policy import Policy
from feat_ros.runtime.readings import Sample
from feat_ros.safety.shield import Shield
from feat_ros.task.actuation import Actuation


class Shielding:
    """`actuation` is the drive that the guarded policy's commands are meant for."""

    def __init__(self, policy: Policy, actuation: Actuation) -> None:
        self.shield, self._policys = Shield(policy), actuation
        self.takeovers = 0
        self._answer: tuple[int, Array] | None = None  # the last, with the stamp of its sample
        self._episode = ""

    @property
    def driving(self) -> bool:
        return bool(self.shield.driving[0])

    @property
    def fault(self) -> str | None:
        if not self.shield.overstays[0]:
            return None
        return f"the shield has found the policy's actions too risky for {self.shield.takeover.longest:g} s on end"

    def restart(self) -> None:
        self.shield.reset()
        self._answer = None

    def guard(self, stamp: int, command: Array, sample: Sample, asked: Array) -> tuple[Array, Actuation]:
        """The command to apply in place of the policy's answer to the sample with `stamp`, and its drive."""
        if sample.episode != self._episode:
            self._episode = sample.episode
            self.restart()
        if not self._answer or self._answer[0] != stamp:
            mdp, state = self.shield.policy.mdp, sample.state[None]
            seen = mdp.observe(mdp.signals.complete(state, asked))
            self._answer = stamp, self.shield.guard(seen, state, command[None], self._policys)[0]
            self.takeovers += int(self.shield.spell[0] == 1)
        return (self._answer[1], self.shield.actuation) if self.driving else (command, self._policys)
