"""A first task file and hardware config for a model, from what the model itself says."""

import json
from typing import NamedTuple

import mujoco
import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.core.errors import InputError
from feat_ros.sim.model_checks import require_floating_base
from feat_ros.sim.model_files import compiled, gather, spec_of
from feat_ros.sim.motors import driven_joints, model_limit, servos
from feat_ros.sim.scene import Scene
from feat_ros.sim.symmetry import symmetry_of
from feat_ros.task.actuation import per_joint
from feat_ros.task.definition import Task

PERIOD = 0.02
FOOT_BAND = 0.012  # metres above the floor within which a geom is taken for a foot
KP_PER_KG, TORQUE_PER_KG = 3.0, 2.0  # guesses, in proportion to a Go2
LEAST_REACH = 0.25  # rad of error before a guessed kp asks for the whole torque

TASK = """\
# A first task for this robot: follow a velocity command. docs/tasks.md explains every key.
model: {model}
control_period: {period:g}
start:  # its standing pose: check it, since every action is an offset from it
  pose: {pose}
  position_noise: 0.01
  velocity_noise: 0.05
drive:  # the joints follow target angles
  kp: {kp}  # {gains_source}
  kd: {kd}
  scale: 0.5  # rad at an action of 1
{torque_limit}\
  # Before you use hardware, change this to a pose in which the robot rests on the ground with its motors off.
  lying: {lying}
commands: {commands}  # m/s and rad/s
feet: {feet}  # the geoms nearest to the floor
{gait}
observation: {observation}
history: 2
estimated: [body_velocity, height]  # the policy learns to infer these
privileged: [last_action, speed_error, turn_error{clock}]  # for the critics
symmetric: {symmetric}
reported: [speed_error, turn_error, power]

reward:
  - {{signal: speed_error, shape: exp, weight: 1}}
  - {{signal: turn_error, shape: exp, weight: 0.5}}
  - {{signal: alive, weight: 1}}
{gait_reward}\
constraints:  # each limits the share of steps outside its range
  tilt: {{signal: tilt, max: 0.3, ramp: 0.2, limit: 0.1}}
  low: {{signal: height, min: {low:.2f}, limit: 0.1}}
{body_contact}\
upright:  # leaving these is a fall
  - {{signal: roll, min: -1, max: 1}}
  - {{signal: pitch, min: -1, max: 1}}
fall_ends_episode: true

transfer: &learner {{kronecker: true, cg_iterations: 1, damping: 2, urgency: 0.15}}
pretraining:
  <<: *learner
  hidden: [128, 128]
  critic_hidden: [192, 96]
  shared_critics: true
  imitation: {imitation}
  initial_std: 0.12
  entropy: 0
  fall_cost: 0
  gamma: 0.97
  lam: 0.8
"""
HARDWARE = """\
# This robot behind ros2_control. Edit it, and check it with `feat doctor --config FILE --policy POLICY`.
# docs/hardware.md explains each key.
robot: hardware
hardware:
  topics:
    joint_states: /joint_states
    imu: /imu_sensor_broadcaster/imu
    targets: /position_controller/commands
    kp: /kp_controller/commands
    kd: /kd_controller/commands
  # In the order of the three controllers' `joints`. The policy sees sign * (reading - offset). Limits are in N·m.
  joints:
{joints}
  control_period: {period:g}
  imu_mounting: [0, 0, 0]  # roll, pitch and yaw of the IMU in the body frame
"""


class Drafts(NamedTuple):
    task: str
    hardware: str


def draft(model_name: str, written_as: str, pose: dict[str, float]) -> Drafts:
    """`written_as` is how the task file names the model. `pose` changes its standing pose."""
    files = gather(model_name)
    try:
        model = compiled(spec_of(files, model_name))
    except ValueError as error:
        raise InputError(f"{model_name}: {' '.join(str(error).split())}") from None
    require_floating_base(model)
    joints = driven_joints(model)
    names = [model.joint(joint).name for joint in joints]
    angles = per_joint(pose, names, "--pose", default=_standing(model, joints))
    kp, kd, limits, limits_known = _drive(model, joints)
    period = max(1, round(PERIOD / model.opt.timestep)) * model.opt.timestep

    def named(values: Array) -> dict[str, float]:
        return dict(zip(names, values.tolist(), strict=True))

    bare = {
        "name": "new",
        "model": model_name,
        "control_period": period,
        "start": {"pose": named(angles)},
        "drive": {"kp": named(kp), "kd": named(kd), "lying": named(angles), "torque_limit": named(limits)},
        "observation": ["gravity"],
        "reward": [{"signal": "alive", "weight": 1}],
        "constraints": {"tilt": {"signal": "tilt", "max": 1, "limit": 1}},
        "upright": [{"signal": "tilt", "max": 1}],
    }
    scene = Scene(Task.model_validate(bare), files)
    qpos = scene.posed(angles)[: model.nq]
    height = float(qpos[scene.height_address])
    touching = _touching(scene, qpos)
    feet = {name: place for name, place in touching.items() if name}
    offsets = _trot(np.array(list(feet.values()))) if len(feet) == 4 and scene.free else None
    gait = offsets and {"seconds": round(0.6 * height**0.5, 2), "offsets": offsets, "lift": round(height / 5, 2)}
    symmetric = _is_symmetric(Task.model_validate(bare | {"feet": list(feet), "gait": gait}), files)
    rates, steering = "roll_rate, pitch_rate, yaw_rate", ", vy: [-0.5, 0.5], yaw_rate: [-1, 1]"
    limit_source = "from the model" if limits_known else "a guess, since the model has none: change it"
    task = TASK.format(
        model=json.dumps(written_as),
        period=period,
        pose=_flow(named(angles) | {"height": round(height + 0.005, 3)}),
        kp=_flow(named(kp)),
        kd=_flow(named(kd)),
        gains_source="from the model" if model.nu and servos(model).all() else "a guess",
        torque_limit="" if _has_motors(model) else f"  torque_limit: {_flow(named(limits))}  # N·m, {limit_source}\n",
        lying=_flow(named(angles)),
        commands=f"{{vx: [-1, 1]{steering * scene.free}}}",
        feet=json.dumps(list(feet)),
        gait=f"gait: {_flow(gait)}  # a trot\n" if gait else "",
        observation=f"[{rates if scene.free else 'pitch_rate'}, gravity, command, joints.position, joints.velocity]",
        clock=", clock" * bool(gait),
        symmetric=json.dumps(symmetric),
        gait_reward=f"  - {{signal: feet.lift_error, shape: square, weight: {-20 / height**2:.0f}}}\n" if gait else "",
        low=height - 0.25 * (height + scene.robot.height_zero),
        body_contact="  body_contact: {signal: body_contact, max: 0.5, limit: 0.05}\n"
        * (feet.keys() == touching.keys()),
        imitation=2000 * bool(gait),
    )
    rows = [
        f"    {json.dumps(name)}: {{sign: 1, offset: 0, torque_limit: {limit:g}}}"
        for name, limit in named(limits).items()
    ]
    return Drafts(task, HARDWARE.format(joints="\n".join(rows), period=period))


def _flow(mapping: dict[str, object] | dict[str, float]) -> str:
    """One line of YAML. Where every joint has the same number, that number."""
    values = list(mapping.values())
    return json.dumps(values[0] if "height" not in mapping and values.count(values[0]) == len(values) else mapping)


def _has_motors(model: mujoco.MjModel) -> bool:
    return bool(model.nu and not servos(model).all())


def _standing(model: mujoco.MjModel, joints: list[int]) -> Array:
    """The first keyframe's angles, or the model's own. One that is out of its range goes to the middle."""
    angles = (model.key_qpos[0] if model.nkey else model.qpos0)[model.jnt_qposadr[joints]]
    low, high = model.jnt_range[joints].T
    outside = model.jnt_limited[joints].astype(bool) & ((angles < low) | (angles > high))
    return np.where(outside, (low + high) / 2, angles).round(4)


def _drive(model: mujoco.MjModel, joints: list[int]) -> tuple[Array, Array, Array, bool]:
    """kp, kd, the torque limits, and whether the model gives all of those limits."""
    motors = np.argsort(model.actuator_trnid[:, 0])
    gears = np.abs(model.actuator_gear[motors, 0])
    limits = np.array([model_limit(model, joint) for joint in joints])
    if _has_motors(model):
        reach = gears * np.abs(model.actuator_gainprm[motors, 0] * model.actuator_ctrlrange[motors, 1])
        limits = np.minimum(limits, reach)
    known = np.isfinite(limits)
    mass = model.body_subtreemass[model.jnt_bodyid[0]]
    limits = np.where(known, limits, TORQUE_PER_KG * mass).round(3)
    kp = np.minimum(KP_PER_KG * mass, limits / LEAST_REACH)
    kd = kp / 30
    if model.nu and not _has_motors(model):
        kp, kd = -model.actuator_biasprm[motors, 1:3].T * gears**2 + 0.0
    return kp.round(2), kd.round(3), limits, bool(known.all())


def _touching(scene: Scene, qpos: Array) -> dict[str, Array]:
    """The places of the geoms that touch when the robot is set a little into the floor, by name."""
    model, data = scene.model, mujoco.MjData(scene.model)
    data.qpos[:] = qpos
    data.qpos[scene.height_address] -= FOOT_BAND
    mujoco.mj_fwdPosition(model, data)
    fixed = model.body_weldid[model.geom_bodyid] == 0
    pairs = data.contact.geom[fixed[data.contact.geom].any(1)]
    return {model.geom(geom).name: data.geom_xpos[geom] for geom in np.unique(pairs[~fixed[pairs]]).tolist()}


def _trot(places: Array) -> list[float] | None:
    """When each of four feet lifts, if there is one at each corner."""
    corners = np.sign(places[:, :2] - places[:, :2].mean(0))
    return [0.5 * float(x != y) for x, y in corners] if len(np.unique(corners, axis=0)) == 4 else None


def _is_symmetric(task: Task, files: dict[str, bytes]) -> bool:
    try:
        scene = Scene(task, files)
        return scene.free and bool(symmetry_of(scene))
    except InputError:
        return False
