"""`feat import`: each format against an adapter written out in NumPy, and the refusals."""

import json
from collections import deque

import gymnasium
import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
import yaml
from onnx import helper, numpy_helper

from feat_ros.core.errors import InputError
from feat_ros.importing.importer import import_policy
from feat_ros.runtime.policy import load_policy
from feat_ros.task.definition import load_task
from harness import ROOT

JOINTS = [f"{leg}_{part}_joint" for leg in ("FR", "FL", "RR", "RL") for part in ("hip", "thigh", "calf")]
ORDER = [3, 0, 9, 6, 4, 1, 10, 7, 5, 2, 11, 8]  # Isaac Lab's, which is not its own inverse
NAMES = [JOINTS[number] for number in ORDER]
POSE = np.array([0.1, -0.1, 0.1, -0.1, 0.8, 0.8, 1.0, 1.0, -1.5, -1.5, -1.5, -1.5])
SCALE = np.arange(20, 32) / 100
KP, KD = np.arange(20.0, 32.0), np.arange(50, 62) / 100
ROBOTS, STEPS = 3, 8
GO2, TILT = load_task("go2"), load_task("tilt")


def save(path, text, weights, metadata=None, opset=17, **options):
    """A network in ONNX's own text form, with random weights of the given shapes."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}, "vendor" : 1]> {text}')
    rng = np.random.default_rng(0)
    for name, shape in weights.items():
        values = rng.standard_normal(shape) / np.sqrt(max(shape))
        model.graph.initializer.append(numpy_helper.from_array(values.astype(np.float32), name))
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path, **options)
    return path


def dense(folder, inputs, outputs=12, batch="1", **options):
    """Its values have the names that a policy file uses for its own."""
    text = f"""net (float[{batch}, {inputs}] observation) => (float[{batch}, {outputs}] action) {{
        mean = MatMul(observation, memory)
        target = Tanh(mean)
        action = Add(target, target)
    }}"""
    return save(folder / "net.onnx", text, {"memory": (inputs, outputs)}, **options)


def write(path, data):
    path.write_text(data if isinstance(data, str) else yaml.safe_dump(data, sort_keys=False))
    return path


def run(path, row):
    session = onnxruntime.InferenceSession(path)
    shape = [axis if isinstance(axis, int) else 1 for axis in session.get_inputs()[0].shape]
    return session.run(None, {"observation": row.reshape(shape).astype(np.float32)})[0].ravel()


def readings(width):
    """`[robots, steps, width]`."""
    return np.random.default_rng(1).normal(0, 1, (ROBOTS, STEPS, width)).astype(np.float32)


def played(policy, raw, output="target"):
    """What a program gets that runs the file by itself, for all robots at once."""
    session, memory, found = onnxruntime.InferenceSession(policy.data), policy.blank_memory(len(raw)), []
    for step in raw.transpose(1, 0, 2):
        if memory.size:
            answer, memory = session.run([output, "next_memory"], {"observation": step, "memory": memory})
        else:
            (answer,) = session.run([output], {"observation": step})
        found.append(answer)
    return np.stack(found, axis=1)


def assert_targets(policy, adapter, raw):
    """`adapter` takes one robot's readings, and yields its targets in the network's order."""
    expected = np.array([list(adapter(episode)) for episode in raw])
    np.testing.assert_allclose(played(policy, raw)[..., ORDER], expected, atol=2e-5, rtol=0)
    assert expected.std(1).min() > 1e-3


def split(row):
    gyro, gravity, command, angles, speeds, velocity = np.split(row, [3, 6, 9, 21, 33])
    return gyro, gravity, command, angles[ORDER], speeds[ORDER], velocity


def rl_sar_config(**changes):
    config = {
        "model_name": "policy.pt",
        "num_observations": 45,
        "observations": ["commands", "ang_vel", "gravity_vec", "dof_pos", "dof_vel", "actions"],
        "observations_history": [],
        "observations_history_priority": "time",
        "clip_obs": 1.5,
        "clip_actions_lower": [-1.0] * 12,
        "clip_actions_upper": [1.25] * 12,
        "rl_kp": KP.tolist(),
        "rl_kd": KD.tolist(),
        "num_of_dofs": 12,
        "action_scale": SCALE.tolist(),
        "wheel_indices": [],
        "lin_vel_scale": 2.0,
        "ang_vel_scale": 0.25,
        "dof_pos_scale": 0.9,
        "dof_vel_scale": 0.05,
        "commands_scale": [2.0, 1.5, 0.25],
        "default_dof_pos": POSE.tolist(),
        "joint_mapping": ORDER,
    }
    return {"dog/walk": config | changes}


def deploy_config(observations=None, **changes):
    plain = {"params": {}, "clip": None, "scale": None, "history_length": 1}
    ranges = {"lin_vel_x": [-0.5, 2.0], "lin_vel_y": [-0.3, 0.3], "ang_vel_z": [-1.0, 1.0], "heading": None}
    action = {"clip": [[-1.7, 1.1]] * 12, "joint_names": [".*"], "scale": SCALE.tolist(), "joint_ids": None}
    terms = observations or {"velocity_commands": {}, "joint_pos_rel": {}}
    config = {
        "joint_ids_map": ORDER,
        "step_dt": 0.02,
        "stiffness": KP.tolist(),
        "damping": KD.tolist(),
        "default_joint_pos": POSE.tolist(),
        "commands": {"base_velocity": {"ranges": ranges}},
        "actions": {"JointPositionAction": action | {"offset": (POSE + 0.05).tolist()}},
        "observations": {name: plain | term if isinstance(term, dict) else term for name, term in terms.items()},
    }
    return config | changes


def deploy_target(output):
    return (POSE + 0.05 + SCALE * output).clip(-1.7, 1.1)


def commas(values):
    return ",".join(f"{value:.3f}" for value in values)


MJLAB = {
    "run_path": "local",
    "joint_names": ",".join(NAMES),
    "joint_stiffness": commas(KP),
    "joint_damping": commas(KD),
    "default_joint_pos": commas(POSE),
    "command_names": "twist",
    "observation_names": "base_lin_vel,joint_pos,actions,command",
    "action_scale": "0.25",
}
LAYOUT = {"joints": NAMES, "default_pose": POSE.tolist(), "drive": {"kp": 30, "kd": 1, "scale": 0.25}}


@pytest.mark.parametrize("ages, priority", [([], "time"), ([0, 1, 3], "time"), ([2, 1, 0], "term")])
def test_rl_sar(tmp_path, ages, priority):
    network = dense(tmp_path, 45 * max(1, len(ages)), batch="n")
    config = rl_sar_config(observations_history=ages, observations_history_priority=priority)
    policy = import_policy(network, GO2, write(tmp_path / "config.yaml", config)).policy

    def adapter(episode):
        last, frames = np.zeros(12), deque([[np.zeros(size) for size in (3, 3, 3, 12, 12, 12)]] * 4, maxlen=4)
        for gyro, gravity, command, angles, speeds, _ in map(split, episode):
            terms = command * [2, 1.5, 0.25], gyro * 0.25, gravity, (angles - POSE) * 0.9, speeds * 0.05, last
            frames.appendleft([term.clip(-1.5, 1.5) for term in terms])
            chosen = [frames[age] for age in ages or [0]]
            groups = chosen if priority == "time" else zip(*chosen, strict=True)
            last = run(network, np.concatenate([np.concatenate(group) for group in groups])).clip(-1, 1.25)
            yield POSE + SCALE * last

    assert_targets(policy, adapter, readings(33))
    drive = json.loads(policy.metadata["feat_ros"])["drive"]
    assert (np.array([drive["kp"], drive["kd"]])[:, ORDER] == [KP, KD]).all()


def test_rl_sar_takes_the_period_and_the_motors_from_its_base_file(tmp_path):
    base = {"dt": 0.005, "decimation": 8, "num_of_dofs": 12, "default_dof_pos": [], "joint_mapping": []}
    write(tmp_path / "base.yaml", {"dog": base | {"joint_names": JOINTS[::-1]}})
    config = write(tmp_path / "config.yaml", rl_sar_config(joint_mapping=list(range(12))))
    manifest = import_policy(dense(tmp_path, 45), GO2, config).policy.manifest
    assert manifest.drive.kp == tuple(KP[::-1])
    assert (manifest.task.control_period, manifest.task.episode_steps) == (0.04, GO2.episode_steps // 2)
    with pytest.raises(InputError, match=r"it says 0.04 s, and --period says 0.02 s"):
        import_policy(tmp_path / "net.onnx", GO2, config, period=0.02)


def test_unitree_with_a_history_for_each_term_and_a_python_tag_that_is_never_run(tmp_path):
    terms = {
        "base_ang_vel": {"scale": [0.2, 0.3, 0.4], "clip": [-0.5, 1.0], "history_length": 3},
        "velocity_commands": {"params": {"command_name": "base_velocity"}},
        "gait_phase": {"params": {"period": 0.1}},
        "joint_pos_rel": {"history_length": 2},
        "joint_pos": {},
        "last_action": {"history_length": 2},
    }
    tagged = "joint_ids: !!python/object/apply:builtins.slice [null, null, null]"
    text = yaml.safe_dump(deploy_config(terms), sort_keys=False).replace("joint_ids: null", tagged)
    text = text.replace("joint_names:", f"joint_names: !!python/object/apply:os.mkdir [{tmp_path / 'ran'}] #")
    network = dense(tmp_path, 74, opset=11)
    policy = import_policy(network, GO2, write(tmp_path / "deploy.yaml", text.replace("    - .*\n", ""))).policy

    def adapter(episode):
        last, frames = np.zeros(12), []
        for step, (gyro, _, command, angles, _, _) in enumerate(map(split, episode)):
            turn = 2 * np.pi * step * 0.02 / 0.1
            beat = np.sin(turn), np.cos(turn)
            frame = gyro.clip(-0.5, 1) * [0.2, 0.3, 0.4], command, beat, angles - POSE, angles, last
            frames = [*(frames or [frame] * 3), frame]
            lengths = enumerate((3, 1, 1, 2, 1, 2))
            last = run(network, np.concatenate([old[term] for term, length in lengths for old in frames[-length:]]))
            yield deploy_target(last)

    assert_targets(policy, adapter, readings(33))
    assert not (tmp_path / "ran").exists()
    assert policy.manifest.drive.kp == tuple(KP)  # by motor, unlike its other lists
    assert policy.manifest.task.commands.ranges == ((-0.5, 1), (-0.3, 0.3), (-1, 1))


def test_unitree_with_its_switches_and_the_phase_of_its_mjlab_trainer(tmp_path):
    terms = {
        "use_gym_history": True,
        "scale_first": True,
        "joint_vel_rel": {"scale": [2.0] * 12, "clip": [-1, 1], "history_length": 2},
        "gait_phase": {"params": {"period": 0.6}, "history_length": 2},
    }
    network = dense(tmp_path, 28, metadata=MJLAB | {"observation_names": "joint_vel,phase"})
    policy = import_policy(network, GO2, write(tmp_path / "deploy.yaml", deploy_config(terms))).policy
    raw = readings(33)
    raw[:, 2:4, 6:9] = 0.05  # a length of 0.087
    raw[:, 4, 6:9] = 0.06  # and of 0.104

    def adapter(episode):
        before = None
        for step, (_, _, command, _, speeds, _) in enumerate(map(split, episode)):
            turn = 2 * np.pi * step * 0.02 / 0.6
            beat = np.array([np.sin(turn), np.cos(turn)]) * (np.linalg.norm(command) >= 0.1)
            frame = np.r_[(2 * speeds).clip(-1, 1), beat]
            yield deploy_target(run(network, np.r_[frame if before is None else before, frame]))
            before = frame

    assert_targets(policy, adapter, raw)


def test_motor_numbers_follow_the_given_order_and_must_agree_with_the_metadata(tmp_path):
    config = write(tmp_path / "deploy.yaml", deploy_config())
    assert import_policy(dense(tmp_path, 15), GO2, config, JOINTS[::-1]).policy.manifest.drive.kp == tuple(KP[::-1])
    with pytest.raises(InputError, match="but the network's metadata says FL_hip_joint, FR_hip_joint"):
        import_policy(dense(tmp_path, 15, metadata=MJLAB), GO2, config, JOINTS[::-1])


@pytest.mark.parametrize("flattened", [True, False])
def test_mjlab_with_weights_in_a_side_file_and_a_term_from_odometry(tmp_path, flattened):
    terms = {
        "observation_terms_scale": "2.000;3.000;4.000,1.000,0.500,1.000",
        "observation_terms_clip": "-inf;inf,-0.500;0.700,-inf;inf,-inf;inf",
        "observation_terms_history_length": "2.000,2.000,2.000,2.000",
        "observation_terms_flatten_history_dim": commas([flattened] * 4),
        "action_scale": commas(SCALE),
    }
    network = dense(tmp_path, 60, metadata=MJLAB | terms, save_as_external_data=True, location="net.onnx.data")
    imported = import_policy(network, GO2)

    def adapter(episode):
        last, before = np.zeros(12), None
        for _, _, command, angles, _, velocity in map(split, episode):
            frame = velocity * [2, 3, 4], (angles - POSE).clip(-0.5, 0.7), last * 0.5, command
            groups = zip(before or frame, frame, strict=True) if flattened else (before or frame, frame)
            last, before = run(network, np.concatenate([np.concatenate(group) for group in groups])), frame
            yield POSE + SCALE * last

    assert (tmp_path / "net.onnx.data").stat().st_size >= 60 * 12 * 4
    assert_targets(imported.policy, adapter, readings(36))
    assert "odometry" in imported.policy.manifest.mdp().sensors
    assert any("needs odometry" in note for note in imported.notes)


def test_earlier_mjlab_metadata_with_one_action_scale(tmp_path):
    network = dense(tmp_path, 30, metadata=MJLAB)

    def adapter(episode):
        last = np.zeros(12)
        for _, _, command, angles, _, velocity in map(split, episode):
            last = run(network, np.r_[velocity, angles - POSE, last, command])
            yield POSE + 0.25 * last

    assert_targets(import_policy(network, GO2).policy, adapter, readings(36))


@pytest.mark.parametrize("following, state", [(("c_out", "h_out"), {}), (("b", "a"), {"h_in": "a", "c_in": "b"})])
def test_recurrent_state_is_kept_for_each_robot(tmp_path, following, state):
    cell, hidden = following
    text = f"""net (float[1, 15] obs, float[1, 1, 5] h_in, float[1, 1, 5] c_in)
        => (float[1, 12] actions, float[1, 1, 5] {cell}, float[1, 1, 5] {hidden}) {{
        sequence = Unsqueeze <axes = [0]> (obs)
        all, {hidden}, {cell} = LSTM <hidden_size = 5> (sequence, w, r, , , h_in, c_in)
        features = Squeeze <axes = [0]> ({hidden})
        actions = MatMul(features, head)
    }}"""
    network = save(tmp_path / "lstm.onnx", text, {"w": (1, 20, 15), "r": (1, 20, 5), "head": (5, 12)}, opset=11)
    layout = LAYOUT | {"observation": ["turn_rates", "joints.position"], "state": state}
    policy = import_policy(network, GO2, write(tmp_path / "layout.yaml", layout)).policy

    def adapter(episode):
        session, (h, c) = onnxruntime.InferenceSession(network), np.zeros((2, 1, 1, 5), np.float32)
        for gyro, _, _, angles, _, _ in map(split, episode):
            row = np.r_[gyro, angles - POSE][None].astype(np.float32)
            output, c, h = session.run(None, {"obs": row, "h_in": h, "c_in": c})
            yield POSE + 0.25 * output[0]

    assert_targets(policy, adapter, readings(33))
    assert not policy.manifest.task.commands.any  # it reads none


@pytest.mark.parametrize(
    "ports, body",
    [
        ("(float[17] observation) => (float[6] y)", "y = MatMul(observation, w)"),
        (
            "(float[1, 17] observation) => (float[1, 6] y)",
            "one = Constant <value_ints = [1, 17]> () x = Reshape(observation, one) y = MatMul(x, w)",
        ),
        (
            "(float[1, 17] observation) => (float[1, 6] y)",
            "most = ReduceMax(observation) x = Sub(observation, most) z = MatMul(x, w) y = Tanh(z)",
        ),
    ],
    ids=["no batch axis", "a reshape to one row", "a maximum across the batch"],
)
def test_a_network_for_one_robot_runs_a_batch(tmp_path, ports, body):
    network = save(tmp_path / "net.onnx", f"net {ports} {{ {body} }}", {"w": (17, 6)})
    raw = readings(17)
    expected = [[run(network, row).clip(-1, 1) for row in episode] for episode in raw]
    np.testing.assert_allclose(played(import_policy(network, TILT).policy, raw, "action"), expected, atol=1e-6)


def test_a_bare_network_drives_gymnasium_as_it_did(tmp_path):
    text = """net (double[n, 17] observation) => (float[n, 6] actions, float[n, 1] values) {
        x = Cast <to = 1> (observation)
        actions = MatMul(x, w)
        values = MatMul(x, v)
    }"""
    network = save(tmp_path / "net.onnx", text, {"w": (17, 6), "v": (17, 1)})
    policy, session = import_policy(network, TILT).policy, onnxruntime.InferenceSession(network)
    env = gymnasium.make("HalfCheetah-v5")
    observation, _ = env.reset(seed=0)
    for _ in range(20):
        expected = session.run(["actions"], {"observation": observation[None]})[0].clip(-1, 1)
        np.testing.assert_allclose(policy.act(observation[None], policy.blank_memory())[0], expected, atol=1e-6)
        observation = env.step(expected[0])[0]
    assert policy.manifest.memory_size == 0


def test_the_documented_layout_and_a_scorecard_that_shows_a_wrong_joint_order(feat, tmp_path):
    """The network holds its default pose, which is a stance only in the right order."""
    page = (ROOT / "docs/your_policy.md").read_text()
    layout = yaml.safe_load(page.split("```yaml\n")[1].split("```")[0])
    text = "net (float[1, 48] obs) => (float[1, 12] actions) { x = MatMul(obs, w) actions = Sub(x, x) }"
    network = save(tmp_path / "still.onnx", text, {"w": (48, 12)})
    task = write(tmp_path / "short.yaml", {"extends": "go2", "episode_steps": 100})

    def scored(name, changes):
        config, out = write(tmp_path / f"{name}.yaml", layout | changes), tmp_path / "new" / f"{name}.onnx"
        code, printed, _ = feat("import", network, "--task", task, "--config", config, "--out", out, "--episodes", 4)
        assert code == 0
        return load_policy(out), printed

    right, printed = scored("right", {})
    card = right.manifest.scorecard
    assert card.figures["falls"].mean == 0
    assert all(line in printed for line in card.lines()) and "mean speed_error" in printed
    assert f"despite_scores:={right.identity}" in printed and "order of joints" not in printed
    assert set(GO2.constraints) - set(right.manifest.task.constraints) == {"lift"} and "`lift` is left out" in printed

    folded = [0, 0.8, -1.5, 0, 1.3, -2.7] * 2
    wrong, printed = scored("wrong", {"joints": NAMES, "default_pose": folded})
    assert wrong.manifest.scorecard.figures["falls"].mean == 1
    assert "order of joints" in printed and "train for longer" not in printed and "harden it" in printed

    network.unlink()
    assert feat("evaluate", right.origin, "--episodes", 2)[0] == 0
    assert "imported_from=still.onnx" in feat("inspect", right.origin)[1]


def test_by_default_a_clean_policy_gets_enough_episodes_to_pass_a_tight_limit(feat, tmp_path):
    constraints = {"tilt": {"signal": "pitch", "min": -1, "max": 1, "limit": 0.004}}
    task = write(tmp_path / "tight.yaml", {"extends": "tilt", "episode_steps": 1, "constraints": constraints})
    code, printed, _ = feat("import", dense(tmp_path, 17, 6), "--task", task, "--out", "clean.onnx")
    card = load_policy("clean.onnx").manifest.scorecard
    assert (code, card.failures, card.conditions.sigma) == (0, (), (0.1, 0.1))
    assert card.episodes > 1000 and "despite_scores" not in printed


def test_demands_on_the_tasks_own_actions_are_left_out_but_a_hard_limit_on_them_is_refused(tmp_path):
    smooth = {"signal": "*_hip_joint.action_rate", "max": 0.1}
    constraints = {"smooth": smooth | {"limit": 0.1}, "tilt": {"signal": "tilt", "max": 0.2, "limit": 0.1}}
    network, config = dense(tmp_path, 45), write(tmp_path / "config.yaml", rl_sar_config())
    task = load_task(write(tmp_path / "smooth.yaml", {"extends": "go2", "constraints": constraints}))
    assert list(import_policy(network, task, config).policy.manifest.task.constraints) == ["tilt"]
    task = load_task(write(tmp_path / "guarded.yaml", {"extends": "go2", "hard_limits": [smooth]}))
    with pytest.raises(InputError, match="stops the robot on '.*action_rate', which has other units"):
        import_policy(network, task, config)


def test_nothing_is_overwritten(feat, tmp_path):
    network = dense(tmp_path, 17, 6)
    before = network.read_bytes()
    code, _, error = feat("import", network, "--task", "tilt", "--out", network)
    assert (code, network.read_bytes()) == (2, before) and "exists already" in error


BAD_CONFIGS = {
    r"takes 45 values, but the terms are command 3×2 \+ gravity 3×2 = 12": rl_sar_config(
        observations=["commands", "gravity_vec"], observations_history=[0, 1]
    ),
    "term 'height_scan' cannot be supplied": rl_sar_config(observations=["height_scan"]),
    "rl_kp: it has 2 values, and needs one for each of the 12": rl_sar_config(rl_kp=[1, 2]),
    "joint_mapping: .* each number from 0 to 11 once": rl_sar_config(joint_mapping=[0] * 12),
    "wheels need a velocity drive": rl_sar_config(wheel_indices=[3]),
    "unknown key 'action_filter'": rl_sar_config(action_filter=0.8),
    "unknown key 'JointVelocityAction'": deploy_config(actions={"JointVelocityAction": {}}),
    "joint_ids: the actions must drive every joint": deploy_config(actions={"JointPositionAction": {"joint_ids": [1]}}),
    "joint_pos_rel: params: unknown key 'asset_cfg'": deploy_config({"joint_pos_rel": {"params": {"asset_cfg": {}}}}),
    "turn_rates: scale: the list has 2 values, and needs 3": deploy_config({"base_ang_vel": {"scale": [1, 1]}}),
    "no sensor reports the term 'feet.contact'": LAYOUT | {"observation": ["feet.contact"]},
    "did you mean 'gravity'": LAYOUT | {"observation": ["gravty"]},
    "`phase` needs `seconds`": LAYOUT | {"observation": ["phase"]},
    "from 1 to 256": LAYOUT | {"observation": [{"signal": "gravity", "history": 10**9}]},
    "joints: .* 'RR_calf_joint' is missing": LAYOUT | {"observation": ["gravity"], "joints": NAMES[:-1]},
    "vx .* must hold 0": LAYOUT | {"observation": ["command"], "commands": {"vx": [0.5, 1]}},
    "default_pose: this key is missing": {"observation": ["gravity"], "drive": LAYOUT["drive"]},
    "neither Unitree's deploy.yaml": {"seed": 1},
}


@pytest.mark.parametrize("message", BAD_CONFIGS)
def test_a_config_that_does_not_add_up_is_refused(tmp_path, message):
    with pytest.raises(InputError, match=f"config.yaml: .*{message}"):
        import_policy(dense(tmp_path, 45), GO2, write(tmp_path / "config.yaml", BAD_CONFIGS[message]))


BAD_METADATA = {
    "term 'height_scan' cannot be supplied": {"observation_names": "joint_pos,height_scan"},
    "'phase' needs its period": {"observation_names": "phase"},
    "'motion' is not known as a velocity command": {"command_names": "motion"},
    "unknown key 'action_type'": {"action_type": "residual"},
    "observation_terms_scale has 2 entries for 4 terms": {"observation_terms_scale": "1.000,1.000"},
    "robot has no joint 'tail'": {"joint_names": ",".join(["tail", *NAMES[1:]])},
}


@pytest.mark.parametrize("message", BAD_METADATA)
def test_metadata_that_does_not_add_up_is_refused(tmp_path, message):
    with pytest.raises(InputError, match=message):
        import_policy(dense(tmp_path, 30, metadata=MJLAB | BAD_METADATA[message]), GO2)


BAD_NETWORKS = {
    "'Run' of 'vendor' is not standard ONNX": "(float[1, 17] x) => (float[1, 6] y) { y = vendor.Run(x, w) }",
    "draws random numbers": "(float[1, 17] x) => (float[1, 6] y) { m = MatMul(x, w) y = RandomNormalLike(m) }",
    "nothing feeds its input 'time'": "(float[1, 17] x, float[1, 1] time) => (float[1, 6] y) { y = MatMul(x, w) }",
    "output 'y' has 17 values, for 6 joints": "(float[1, 17] x) => (float[1, 17] y) { y = Relu(x) }",
    "takes 6 values, but the terms are height 1 .* = 17": "(float[1, 6] x) => (float[1, 6] y) { y = Relu(x) }",
    "over the limit of 65,536": "(float[1, 10000000000] x) => (float[1, 6] y) { y = MatMul(x, w) }",
    "ONNX Runtime cannot run it": "(float[1, 16] x) => (float[1, 6] y) { y = MatMul(x, w) }",
    "not a number": "(float[1, 17] x) => (float[1, 6] y) { m = MatMul(x, w) z = Sub(m, m) y = Div(z, z) }",
}


@pytest.mark.parametrize("message", BAD_NETWORKS)
def test_an_unfit_network_is_refused(tmp_path, message):
    with pytest.raises(InputError, match=message):
        import_policy(save(tmp_path / "net.onnx", f"net {BAD_NETWORKS[message]}", {"w": (17, 6)}), TILT)


def test_other_files_and_tasks_are_refused(tmp_path):
    with pytest.raises(InputError, match="not an ONNX file"):
        import_policy(write(tmp_path / "policy.pt", "PK\x03\x04 weights"), TILT)
    damaged = dense(tmp_path, 17, 6)
    damaged.write_bytes(damaged.read_bytes().replace(b"Tanh", b"Ta\xffh"))
    with pytest.raises(InputError, match="the file is damaged"):
        import_policy(damaged, TILT)
    with pytest.raises(InputError, match="a feat_ros policy already"):
        import_policy(ROOT / "models/cpo.onnx", TILT)
    layout = write(tmp_path / "layout.yaml", {"observation": ["pitch"], "default_pose": 0, "drive": LAYOUT["drive"]})
    with pytest.raises(InputError, match="tilt has no `drive`"):
        import_policy(dense(tmp_path, 1, 6), TILT, layout)


def test_side_files_are_read_only_from_the_models_own_folder(tmp_path):
    folder = tmp_path / "export"
    folder.mkdir()
    network = dense(folder, 17, 6, save_as_external_data=True, location="weights", size_threshold=0)
    outside = (folder / "weights").rename(tmp_path / "weights")
    with pytest.raises(InputError, match="'weights', which is missing"):
        import_policy(network, TILT)
    (folder / "weights").write_bytes(outside.read_bytes()[:100])
    with pytest.raises(InputError, match="it has 100 bytes, and the model needs 408"):
        import_policy(network, TILT)

    (folder / "link").symlink_to(outside)
    model = onnx.load(network, load_external_data=False)
    for location in ("link", "../weights", str(outside)):
        model.graph.initializer[0].external_data[0].value = location
        network.write_bytes(model.SerializeToString())
        with pytest.raises(InputError, match="outside its own folder"):
            import_policy(network, TILT)
