"""The periods of a recording of format 1, which did not store them: its sensors, counted as the monitor counts."""

from collections.abc import Iterator
from typing import Any

from feat_ros.bags.reader import Message, Recording
from feat_ros.core.config import validate
from feat_ros.runtime.hardware import Hardware, Wiring
from feat_ros.runtime.readings import Assembler
from feat_ros.runtime.sensor_messages import SensorReader, stamp_of
from feat_ros.safety.counts import Counts
from feat_ros.safety.period_record import Driver, PeriodRecord
from feat_ros.task.definition import Task
from feat_ros.task.mdp import Mdp
from feat_ros.task.robot import SPEED, Robot


def replay_periods(recording: Recording, about: dict[str, Any]) -> Iterator[PeriodRecord]:
    settings, topics = about["settings"], about["topics"]
    robot = {"torque_limits": about["robot"]["gears"], **about["robot"]}
    mdp = Mdp(validate(Task, about["task"], recording.path), validate(Robot, robot, recording.path))
    simulated = settings["robot"] == "sim"
    wiring = Wiring(validate(Hardware, {} if simulated else settings["hardware"], recording.path), mdp)
    assembler, counts = Assembler(mdp.robot, wiring, aligned=simulated), Counts(mdp, wiring.sensors, 1.0)
    assembler.frame.driven = True
    reader = SensorReader(assembler)
    readers = {topics["imu"]: reader.imu, topics["odom"]: reader.odom, topics["joint_states"]: reader.joints}

    def order(message: Message) -> tuple[int, bool]:
        return stamp_of(message.value), message.topic == topics["joint_states"]

    for message in sorted((m for m in recording.messages(*readers) if m.topic in readers), key=order):
        if (sample := readers[message.topic](message.value)) and counts.advance(sample):
            sample.state[SPEED] = counts.speed
            yield counts.score(sample.state, mdp.actuation.offset, Driver.POLICY, constrained=True)
