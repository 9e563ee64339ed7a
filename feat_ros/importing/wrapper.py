"""The graph that gives a foreign network the inputs and outputs of a policy file."""

import math
from collections.abc import Callable

import numpy as np
import onnx

from feat_ros.core.errors import InputError
from feat_ros.importing.graph_builder import GraphBuilder, port
from feat_ros.importing.input_plan import InputPlan
from feat_ros.importing.layout_file import LAST_ACTION
from feat_ros.importing.network import Network, answers_of
from feat_ros.task.actuation import per_joint

PROBES = 5
SAME = 1e-5  # between actions whose sums differ only in their order


class Wrapper:
    """The memory holds the parts that are needed, in the order of `_places`. It is all zeros at the first step.

    The network's last output is stored less what the last action accounts for. So a caller that applies another action,
    and writes it to the memory, changes that output too.
    """

    def __init__(self, network: Network, plan: InputPlan) -> None:
        self.network, self.plan, self.layout = network, plan, plan.layout
        joints = len(plan.joints)
        if network.observation.size != plan.size:
            raise InputError(
                f"the network takes {network.observation.size} values, but the terms are {plan.sum_text()}"
            )
        if network.output_size != joints:
            raise InputError(
                f"the network's output '{network.output}' has {network.output_size} values, for {joints} joints"
            )
        needs_output = self.layout.phase or any(term.signal == LAST_ACTION for term in self.layout.observation)
        sizes = {
            "output": joints if needs_output else 0,
            "phase": 1 if self.layout.phase else 0,
            "started": 1 if plan.past_frames and self.layout.history_start == "first" else 0,
            "frames": plan.past_frames * plan.frame_size,
            "state": network.state_size,
        }
        if any(sizes.values()):  # every policy's memory begins with its last action
            sizes = {"action": joints} | sizes
        self._places: dict[str, range] = {}
        self.memory_size = 0
        for part, size in sizes.items():
            if size:
                self._places[part] = range(self.memory_size, self.memory_size + size)
                self.memory_size += size

    def model(self) -> onnx.ModelProto:
        """Runs a whole batch through the network at once, if that is seen to give the same actions."""
        row_by_row = self._model(self.network.row_by_row)
        if self.network.states:
            return row_by_row
        all_at_once = self._model(self.network.all_at_once)
        rng = np.random.default_rng(0)
        probes = {
            name: rng.uniform(-1, 1, (PROBES, width)).astype(np.float32) for name, width in self._inputs().items()
        }
        expected = answers_of(row_by_row, probes, self.network.origin)["action"]
        try:
            found = answers_of(all_at_once, probes, self.network.origin)["action"]
        except InputError:
            return row_by_row
        agrees = found.shape == expected.shape and np.allclose(found, expected, rtol=0, atol=SAME)
        unclipped = (np.abs(expected) < 1).any(1).all()  # or else the probes have shown nothing
        return all_at_once if agrees and unclipped else row_by_row

    def _inputs(self) -> dict[str, int]:
        return {"observation": len(self.plan.mdp.observed)} | ({"memory": self.memory_size} if self.memory_size else {})

    def _model(self, add_network: Callable[[GraphBuilder, str], str]) -> onnx.ModelProto:
        graph, plan, joints = GraphBuilder("policy"), self.plan, len(self.plan.joints)
        memory = {part: graph.columns("memory", place) for part, place in self._places.items()}

        frames = self._frames(graph, memory)
        rows = graph.columns(frames, plan.picks())
        answer = add_network(graph, graph.join(rows, memory["state"]) if "state" in memory else rows)
        output = graph.columns(answer, range(joints))
        output = graph.clip(output, *self.layout.output_clip.edges(plan.joints, "output_clip"))
        outputs = self._actions(graph, output)

        if memory:
            following = [self._following(graph, part, memory[part], output, frames, answer) for part in memory]
            outputs[graph.join(*following, name="next_memory")] = self.memory_size
        ports = ([port(name, "batch", width) for name, width in side.items()] for side in (self._inputs(), outputs))
        return self.network.model_of(graph.finish(*ports))

    def _frames(self, graph: GraphBuilder, memory: dict[str, str]) -> str:
        """This step's frame, and then the earlier ones."""
        steps = self.plan.frame
        sources = ["observation"]
        if "output" in memory:
            sources.append(graph.apply("Add", memory["output"], self._output_of(graph, memory["action"])))
        if "phase" in memory:
            sources.append(self._beat(graph, memory["phase"]))
        raw = graph.difference(graph.columns(graph.join(*sources), steps.columns), steps.offset)
        scaled = graph.apply("Mul", graph.clip(raw, steps.low, steps.high), steps.scale)
        frame = graph.clip(scaled, steps.scaled_low, steps.scaled_high)
        if "frames" not in memory:
            return frame
        earlier = memory["frames"]
        if "started" in memory:
            has_started = graph.apply("Greater", memory["started"], 0.5)
            earlier = graph.apply("Where", has_started, earlier, graph.join(*[frame] * self.plan.past_frames))
        return graph.join(frame, earlier)

    def _beat(self, graph: GraphBuilder, phase: str) -> str:
        """The sine and cosine of `phase`, which is a share of a turn."""
        angle = graph.apply("Mul", phase, 2 * math.pi)
        beat = graph.join(graph.apply("Sin", angle), graph.apply("Cos", angle))
        still_below = self.layout.phase.still_below if self.layout.phase else 0
        if not still_below:
            return beat
        command = graph.columns("observation", self.plan.observed(["command"]))
        squared_length = graph.apply("MatMul", graph.apply("Mul", command, command), np.ones((3, 1)))
        return graph.apply("Where", graph.apply("Less", squared_length, still_below**2), 0.0, beat)

    def _actions(self, graph: GraphBuilder, output: str) -> dict[str, int]:
        """Adds `action`, and `target` for a position drive. Returns their widths."""
        plan, drive, actuation = self.plan, self.layout.drive, self.plan.mdp.actuation
        to_robot_order = [plan.joints.index(joint) for joint in plan.mdp.robot.joints]
        if drive:
            scale = per_joint(drive.scale, plan.joints, "drive.scale")
            offset = plan.default_pose if drive.offset is None else per_joint(drive.offset, plan.joints, "drive.offset")
            angles = graph.apply("Add", graph.apply("Mul", output, scale), offset)
            angles = graph.clip(angles, *drive.clip.edges(plan.joints, "drive.clip"))
            from_standing = graph.apply("Sub", graph.columns(angles, to_robot_order), actuation.offset)
            action = graph.apply("Div", from_standing, actuation.scale)
        else:
            action = graph.columns(output, to_robot_order)
        names = [graph.clip(action, -1.0, 1.0, name="action")]
        if actuation.is_position:
            scaled = graph.apply("Mul", "action", actuation.scale)
            names.append(graph.apply("Add", scaled, actuation.offset, name="target"))
        return dict.fromkeys(names, len(plan.joints))

    def _following(self, graph: GraphBuilder, part: str, now: str, output: str, frames: str, answer: str) -> str:
        """A part of the memory for the next step."""
        size, joints = len(self._places[part]), len(self.plan.joints)
        if part == "frames":
            return graph.columns(frames, range(size))
        if part == "state":
            return graph.columns(answer, range(joints, joints + size))
        if part == "started":
            return graph.apply("Max", now, 1.0)
        if part == "phase":
            advanced = graph.apply("Add", now, self.plan.phase_step)
            return graph.apply("Sub", advanced, graph.apply("Floor", advanced))
        return graph.apply("Sub", output, self._output_of(graph, "action")) if part == "output" else "action"

    def _output_of(self, graph: GraphBuilder, action: str) -> str:
        """The part of the network's output that grows with `action`."""
        plan, drive = self.plan, self.layout.drive
        in_its_order = [plan.mdp.robot.joints.index(joint) for joint in plan.joints]
        if drive is None:
            return graph.columns(action, in_its_order)
        ours, its = plan.mdp.actuation.scale[in_its_order], per_joint(drive.scale, plan.joints, "drive.scale")
        return graph.apply("Mul", graph.columns(action, in_its_order), ours / np.where(its, its, np.inf))
