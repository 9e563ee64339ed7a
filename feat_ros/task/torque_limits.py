"""The torque limits of a format-1 policy, which did not store them, read from its model's XML without MuJoCo."""

import math
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

type Attributes = dict[str, str]
type Defaults = dict[str, dict[str, Attributes]]  # by class, then "joint" or "actuator"

ACTUATORS = ("motor", "general", "position", "velocity", "intvelocity", "damper", "cylinder", "muscle", "adhesion")


def clamps_in(xml: bytes, joints: tuple[str, ...]) -> list[float]:
    """The largest torque that `forcerange` and `actuatorfrcrange` let each joint have in both directions."""
    root = ElementTree.fromstring(xml)
    defaults: Defaults = {"main": {"joint": {}, "actuator": {}}}
    for default in root.findall("default"):
        _read_defaults(default, defaults["main"], defaults)
    clamps: dict[str, float] = {}
    for world in root.findall("worldbody"):
        _read_joints(world, "main", defaults, clamps)
    for element in root.findall("actuator/*"):
        motor = defaults[element.get("class", "main")]["actuator"] | element.attrib
        gear = abs(float(motor.get("gear", "1").split()[0]))
        joint = motor.get("joint", "")
        clamps[joint] = min(clamps.get(joint, math.inf), gear * _clamp(motor, "forcerange", "forcelimited"))
    tightest = min(clamps.values(), default=math.inf)  # for a joint that <replicate> has renamed
    return [clamps.get(joint, tightest) for joint in joints]


def _read_defaults(default: Element, inherited: dict[str, Attributes], defaults: Defaults) -> None:
    own = {kind: dict(attributes) for kind, attributes in inherited.items()}
    for child in default:
        if child.tag == "joint" or child.tag in ACTUATORS:
            own["joint" if child.tag == "joint" else "actuator"] |= child.attrib
    defaults[default.get("class", "main")] = own
    for child in default.findall("default"):
        _read_defaults(child, own, defaults)


def _read_joints(body: Element, default_class: str, defaults: Defaults, clamps: dict[str, float]) -> None:
    for child in body:
        if child.tag == "joint":
            joint = defaults[child.get("class", default_class)]["joint"] | child.attrib
            clamps[joint.get("name", "")] = _clamp(joint, "actuatorfrcrange", "actuatorfrclimited")
        _read_joints(child, child.get("childclass", default_class), defaults, clamps)


def _clamp(attributes: Attributes, range_key: str, switch_key: str) -> float:
    low, high = map(float, attributes.get(range_key, "0 0").split())
    if attributes.get(switch_key) == "false" or low == high == 0:
        return math.inf
    return min(-low, high)
