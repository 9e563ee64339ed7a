"""Republishes the robot's sensors as the policy will see them."""

from typing import Any

from feat_ros.core.config import validate
from feat_ros.graph.arguments import SENSOR_FAULTS
from feat_ros.nodes.graph_node import GraphNode
from feat_ros.nodes.messages import Diagnostics, SensorPublisher, listen_to_sensors
from feat_ros.nodes.priority import CONTROLLER_PRIORITY
from feat_ros.runtime.control import Noise
from feat_ros.runtime.hardware import NOISY_TOPICS
from feat_ros.runtime.readings import Sample
from feat_ros.task.disturbance import Disturbance


class NoiseInjector(GraphNode):
    changeable = SENSOR_FAULTS
    priority_on_hardware = CONTROLLER_PRIORITY

    def __init__(self) -> None:
        super().__init__("noise_injector")
        deployment = self.deployment
        self.disturbance = self.settings.disturbance()
        self.noise = Noise(deployment.mdp, self.disturbance, self.settings.seed)
        assembler = deployment.assembler()
        self.output = SensorPublisher(self, NOISY_TOPICS, deployment.mdp.robot, assembler.has_odometry)
        self.diagnostics = Diagnostics(self)
        self.follow_monitor(assembler)
        listen_to_sensors(self.listen, deployment.topics, assembler, self.on_sample)

    def on_sample(self, sample: Sample) -> None:
        if (
            self.heartbeat or self.settings.simulated
        ):  # on hardware it must hear of the arming, to take its heading then
            self.output.publish(self.noise.apply(sample))

    def change(self, values: dict[str, Any]) -> None:
        typed = {
            name: value if isinstance(value, str) or not hasattr(value, "__len__") else list(value)
            for name, value in values.items()
        }
        self.disturbance = validate(Disturbance, self.disturbance.model_dump() | typed, "parameter")
        with self.lock:
            self.noise.change(self.disturbance)
        self.diagnostics.publish(
            0, "injecting noise", self.disturbance.model_dump(mode="json", include={*SENSOR_FAULTS})
        )
