"""Republishes the robot's sensors as the policy will see them."""

from typing import Any

from feat_ros.core.config import validate
from feat_ros.core.disturbance import Disturbance
from feat_ros.core.hardware import NOISY_TOPICS
from feat_ros.nodes.base import GraphNode
from feat_ros.nodes.messages import SensorPublisher, listen_to_sensors
from feat_ros.runtime.control import Noise
from feat_ros.runtime.graph import SENSOR_FAULTS


class NoiseInjector(GraphNode):
    changeable = SENSOR_FAULTS

    def __init__(self) -> None:
        super().__init__("noise_injector")
        setup = self.setup
        self.disturbance = self.settings.disturbance()
        self.noise = Noise(setup.rules, self.disturbance, self.settings.seed)
        output = SensorPublisher(self, NOISY_TOPICS, setup.rules.robot)
        listen_to_sensors(
            self.listen,
            setup.topics,
            setup.assembler(),
            lambda s: output.publish(self.noise.apply(s)),
        )

    def change(self, values: dict[str, Any]) -> None:
        typed = {
            name: value if isinstance(value, str) or not hasattr(value, "__len__") else list(value)
            for name, value in values.items()
        }
        self.disturbance = validate(Disturbance, self.disturbance.model_dump() | typed, "parameter")
        with self.lock:
            self.noise.change(self.disturbance)
