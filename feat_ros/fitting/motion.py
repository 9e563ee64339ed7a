"""What a robot did and was told to do, from a bag's sensor and command topics alone."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np

from feat_ros.bags.reader import Message, Recording
from feat_ros.core.arrays import Array
from feat_ros.core.errors import InputError
from feat_ros.runtime.hardware import NOISY_TOPICS, SIM_TOPICS, Hardware, Topics, Wiring
from feat_ros.runtime.readings import Assembler, Sample
from feat_ros.runtime.sensor_messages import SensorReader
from feat_ros.runtime.stamps import SECOND
from feat_ros.task.mdp import Mdp
from feat_ros.task.signals import ODOMETRY

MAX_MESSAGES = 300_000  # of those topics, from a little before the first command on
LEAD_IN = 1000  # messages


@dataclass
class Episode:
    """Samples between two resets of a simulator, or of the robot's clock. Times are seconds from the first.

    An output counts from the last sample before it, so the delay includes the time that the policy took.
    """

    first_stamp: int
    times: list[float] = field(default_factory=list)
    states: list[Array] = field(default_factory=list)
    output_times: list[float] = field(default_factory=list)
    outputs: list[Array] = field(default_factory=list)  # torques, or targets, kp and kd


@dataclass
class Motion:
    episodes: list[Episode]
    has_odometry: bool
    injected: tuple[Array, Array] | None  # states, and the same after a graph's noise node
    is_excerpt: bool  # of a longer bag


def read_motion(recording: Recording, mdp: Mdp, hardware: Hardware | None) -> Motion:
    """Without `hardware`, the topics are our simulator's if the bag has those, or else the usual ones."""
    present = {message.topic for message in recording.raw()}
    simulated = hardware is None and _topic(SIM_TOPICS.joint_states, present) is not None
    wiring = Wiring(Hardware(topics=SIM_TOPICS) if simulated else hardware or Hardware(), mdp)
    topics = wiring.hardware.topics
    if _topic(topics.odom, present) is None and ODOMETRY not in mdp.sensors:
        wiring.sensors -= {ODOMETRY}
    own = _Side(Assembler(mdp.robot, wiring, aligned=simulated), topics, present)
    noisy = _Side(Assembler(mdp.robot, Wiring(Hardware(), mdp), aligned=True), NOISY_TOPICS, present)
    commands = [_topic(name, present) for name in wiring.command_topics]
    for name in [*own.missing, *wiring.command_topics[: commands[0] is None]][:1]:
        raise InputError(f"{recording.path}: it has no {name}; record that too, or name your topics with --config")

    wanted = {*own.readers, *filter(None, commands), *(() if noisy.missing else noisy.readers)}
    messages = list(islice(_from_first_command(recording, wanted, commands[0]), MAX_MESSAGES + 1))
    # In lockstep a step takes less time than a delivery, and only the publishers' times are in order.
    messages.sort(key=lambda message: message.sent if simulated else message.received)
    log = _Log(mdp, wiring)
    seen: dict[int, Array] = {}
    for message in messages:
        if message.topic in commands:
            log.take_output(commands.index(message.topic), np.asarray(message.value.data))
        elif message.topic in own.readers:
            log.take_sample(own.read(message))
        elif sample := noisy.read(message):
            seen[sample.stamp] = sample.state
    if not log.episodes:
        problem = next((f"{feed.name}: {feed.problem}" for feed in own.assembler.feeds if feed.problem), "no sample")
        raise InputError(f"{recording.path}: {problem}; check the joints' names in --config")
    both = [(state, seen[stamp]) for stamp, state in log.by_stamp.items() if stamp in seen]
    injected = (np.array([pair[0] for pair in both]), np.array([pair[1] for pair in both])) if both else None
    return Motion(log.episodes, own.assembler.has_odometry, injected, len(messages) > MAX_MESSAGES)


def _topic(name: str, present: set[str]) -> str | None:
    """A relative name may lie in any namespace."""
    return min(
        (topic for topic in present if topic == name or (name[0] != "/" and topic.endswith(f"/{name}"))), default=None
    )


def _from_first_command(recording: Recording, topics: set[str], commands: str | None) -> Iterator[Message]:
    messages = (message for message in recording.messages(*topics) if message.topic in topics)
    lead_in: deque[Message] = deque(maxlen=LEAD_IN)
    for message in messages:
        lead_in.append(message)
        if message.topic == commands:
            break
    return chain(lead_in, messages)


class _Side:
    """One set of sensor topics."""

    def __init__(self, assembler: Assembler, topics: Topics, present: set[str]) -> None:
        self.assembler, reader = assembler, SensorReader(assembler)
        by_name = {topics.joint_states: reader.joints, topics.imu: reader.imu}
        if assembler.has_odometry:
            by_name[topics.odom] = reader.odom
        self.missing = [name for name in by_name if _topic(name, present) is None]
        self.readers = {topic: read for name, read in by_name.items() if (topic := _topic(name, present))}

    def read(self, message: Message) -> Sample | None:
        sample = self.readers[message.topic](message.value)
        self.assembler.frame.driven |= sample is not None  # the first heading stays forward
        return sample


class _Log:
    def __init__(self, mdp: Mdp, wiring: Wiring) -> None:
        self.episodes: list[Episode] = []
        self.by_stamp: dict[int, Array] = {}
        self._wiring, self._last = wiring, Sample(0, "", np.zeros(0))
        actuation = mdp.actuation
        usual = (actuation.standing, actuation.kp, actuation.kd) if actuation.is_position else (actuation.offset,)
        self._parts = wiring.to_robot(np.concatenate(usual)).reshape(len(wiring.command_topics), -1)  # by topic

    def take_sample(self, sample: Sample | None) -> None:
        if sample is None or sample.stamp == self._last.stamp:
            return
        if not self.episodes or sample.episode != self._last.episode or sample.stamp < self._last.stamp:
            self.episodes.append(Episode(sample.stamp))
        episode, self._last = self.episodes[-1], sample
        episode.times.append((sample.stamp - episode.first_stamp) / SECOND)
        episode.states.append(sample.state)
        self.by_stamp[sample.stamp] = sample.state

    def take_output(self, topic: int, values: Array) -> None:
        if values.shape != self._parts[topic].shape:
            raise InputError(
                f"{self._wiring.command_topics[topic]} has {len(values)} values, where this policy's robot takes "
                f"{self._parts.shape[1]}; give the --policy that was running"
            )
        if np.isfinite(values).all() and self.episodes:
            self._parts[topic], episode = values, self.episodes[-1]
            if episode.output_times[-1:] == episode.times[-1:]:
                del episode.output_times[-1], episode.outputs[-1]
            episode.output_times.append(episode.times[-1])
            episode.outputs.append(self._wiring.from_robot(self._parts.ravel()))
