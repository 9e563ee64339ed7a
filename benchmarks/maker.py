"""`make bench-maker`: how much of our Go2's error of prediction `feat fit` removes, on its maker's own model."""

import argparse
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from benchmarks.recording import record
from feat_ros.bags.reader import Recording
from feat_ros.fitting.fit import fit
from feat_ros.fitting.motion import read_motion
from feat_ros.runtime.policy import load_policy
from feat_ros.sim.scene import Scene, scene_of
from feat_ros.task.disturbance import Disturbance

SENSORS = Disturbance(joint_position_noise=0.005, joint_velocity_noise=0.5, gyro_noise=0.05, orientation_noise=0.01)


def stand_in(file: Path, ours: Scene, scratch: Path) -> Scene:
    """The model in `file` under our task, with our order of legs, our names for its feet, and our start."""
    tree, joints = ElementTree.parse(file), ours.robot.joints
    base = tree.find("worldbody/body")
    legs = sorted(base.findall("body"), key=lambda leg: joints.index(leg.find("joint").get("name")))
    for leg, foot in zip(legs, ours.task.feet, strict=True):
        leg.find(".//geom[@class='foot']").set("name", foot)
        base.remove(leg)
        base.append(leg)
    keyframes = ElementTree.SubElement(tree.getroot(), "keyframe")
    ElementTree.SubElement(keyframes, "key", name=ours.task.start.keyframe, qpos=" ".join(map(str, ours.start)))
    tree.write(scratch / "model.xml")
    return Scene(ours.task.model_copy(update={"model": str(scratch / "model.xml")}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="go2.xml of unitree_mujoco, without its visual meshes")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    policy = load_policy("go2")
    ours = scene_of(policy)
    with tempfile.TemporaryDirectory() as scratch:
        theirs = stand_in(given.model, ours, Path(scratch))
        record(bag := Path(scratch, "bag"), policy, SENSORS, 60, given.seed, scene=theirs)
        found = fit(read_motion(Recording(bag), policy.mdp, None), ours, "bag")
    before, after = (found.trial.error(each) for each in (found.trial.nominal, found.trial.fitted))
    print(*(f"{name}: {value:.3g}" for name, value in found.values.items()), sep="\n")
    print(f"The error of prediction fell from {before:.2f} to {after:.2f}, which leaves {after / before:.0%}.")


if __name__ == "__main__":
    main()
