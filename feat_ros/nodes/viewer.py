"""Serves the live page and publishes markers for RViz. It only listens, at a low priority."""

import os
import time
from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation
from std_msgs.msg import UInt64
from visualization_msgs.msg import Marker, MarkerArray

from feat_ros.core.arrays import Array
from feat_ros.nodes.graph_node import GraphNode
from feat_ros.nodes.live_page import Page
from feat_ros.nodes.loop_node import LATCHED, RELIABLE
from feat_ros.nodes.messages import listen_to_sensors
from feat_ros.runtime.hardware import NOISY_TOPICS
from feat_ros.runtime.readings import Sample
from feat_ros.runtime.stamps import SECOND
from feat_ros.sim.scene import scene_of
from feat_ros.sim.shapes import Figure, Shape

FRAME_SECONDS = 0.05
FRAME = "feat_view"  # follows the robot over the floor
KINDS = {"sphere": Marker.SPHERE, "ellipsoid": Marker.SPHERE, "cylinder": Marker.CYLINDER, "capsule": Marker.CYLINDER}


class Viewer(GraphNode):
    def __init__(self) -> None:
        os.nice(10)
        super().__init__("viewer")
        settings, deployment = self.settings, self.deployment
        self.figure = Figure(scene_of(deployment.policy))
        self.page = Page(self.figure, settings.view_host, settings.view_port)
        self.log.info(f"the live page is at http://{settings.view_host}:{self.page.server.get_port()}")
        self.true: dict[int, Sample] = {}
        self.noisy: dict[int, Sample] = {}
        self.violations = 0
        self.first: int | None = None
        sides = [(deployment.topics, self.true), (NOISY_TOPICS, self.noisy)][: 1 + settings.noisy]
        for topics, kept in sides:
            assembler = deployment.assembler(after_noise=kept is self.noisy)
            self.follow_monitor(assembler)
            listen_to_sensors(self.listen, topics, assembler, partial(_keep, kept))
        self.listen(UInt64, "safety/violations", lambda m: setattr(self, "violations", m.data), LATCHED)
        self.markers = self.create_publisher(MarkerArray, "view/markers", RELIABLE)

    def run(self) -> None:
        """Sleep between frames, then read the backlog: waking for every message would cost far more."""
        while not self.finished():
            time.sleep(FRAME_SECONDS)
            self.spin_round(0)
            noisy = self.noisy if self.settings.noisy else self.true
            if stamp := max(self.true.keys() & noisy.keys(), default=0):
                self.draw(
                    stamp, *(self.deployment.mdp.signals.complete(side[stamp].state) for side in (self.true, noisy))
                )
            self.true.clear()
            self.noisy.clear()

    def draw(self, stamp: int, true: Array, noisy: Array) -> None:
        self.first = self.first or stamp
        pose = self.figure.pose(true)
        self.page.show(
            (stamp - self.first) / SECOND,
            true,
            noisy,
            pose,
            self.heartbeat.mode if self.heartbeat else "",
            self.violations,
        )
        if self.markers.get_subscription_count():
            markers = [marker for part in zip(self.figure.shapes, *pose, strict=True) for marker in _markers(*part)]
            for number, marker in enumerate(markers):
                marker.id = number
            self.markers.publish(MarkerArray(markers=markers))

    def finished(self) -> bool:
        return self.monitor_has_left()

    def close(self) -> None:
        self.page.server.stop()


def _keep(samples: dict[int, Sample], sample: Sample) -> None:
    samples[sample.stamp] = sample


def _markers(shape: Shape, place: Array, turn: Array) -> list[Marker]:
    """RViz has no capsule, so one is a cylinder and two spheres. A mesh shows as its bounding box."""
    pieces = [(KINDS.get(shape.kind, Marker.CUBE), place, shape.half)]
    if shape.kind == "capsule":
        radius, reach = shape.half[0], shape.half[2] - shape.half[0]
        pieces = [(Marker.SPHERE, place + side * reach * turn[:, 2], np.full(3, radius)) for side in (-1, 1)]
        pieces.append((Marker.CYLINDER, place, np.array((radius, radius, reach))))
    markers, orientation = [], Rotation.from_matrix(turn).as_quat().tolist()
    for kind, centre, half in pieces:
        marker = Marker(ns="robot", type=kind)
        marker.header.frame_id = FRAME
        p, q, s, c = marker.pose.position, marker.pose.orientation, marker.scale, marker.color
        (p.x, p.y, p.z), (s.x, s.y, s.z) = centre.tolist(), (2 * half).tolist()
        (q.x, q.y, q.z, q.w), (c.r, c.g, c.b, c.a) = orientation, shape.colour.tolist()
        markers.append(marker)
    return markers
