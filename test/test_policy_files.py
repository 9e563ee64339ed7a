"""Export, the loader's refusals, and the shipped policies."""

import base64
import json
import re

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.scores import episodes
from feat_ros.core.errors import InputError
from feat_ros.runtime.control import Control
from feat_ros.runtime.policy import Policy, load_policy, sealed
from feat_ros.runtime.readings import Sample
from feat_ros.sim.scene import scene_of
from feat_ros.training.run import Run
from harness import ROOT

CPO = (ROOT / "models/cpo.onnx").read_bytes()


def edited(change):
    """The shipped policy after `change(model, manifest)`."""
    model = onnx.load_from_string(CPO)
    entry = next(entry for entry in model.metadata_props if entry.key == "feat_ros")
    manifest = json.loads(entry.value)
    change(model, manifest)
    entry.value = json.dumps(manifest)
    return sealed(model)


@pytest.mark.parametrize("method", ["cpo", "feat_plus"])
def test_onnx_equals_torch_on_raw_input_with_a_sharp_normaliser(method):
    torch.manual_seed(0)
    run = Run.new({"method": method}, "")
    actor = run.learner.actor
    for tensor in actor.state_dict().values():
        tensor += (0.1 * torch.randn(tensor.shape)).to(tensor.dtype)
    actor.normaliser.mean[:], actor.normaliser.deviation[:] = 5, 0.1
    data = run.export().data
    onnx.checker.check_model(data, full_check=True)
    observation, memory = 5 + 0.6 * torch.randn(33, 17), torch.randn(33, actor.memory_size)
    inputs = {"observation": observation.numpy()} | ({"memory": memory.numpy()} if actor.memory_size else {})
    outputs = onnxruntime.InferenceSession(data).run(None, inputs)
    assert len(outputs) == len(inputs) and outputs[0].std() > 0.05
    for found, expected in zip(outputs, actor(observation, memory), strict=False):
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_an_output_bias_of_50_stays_within_each_gear():
    run = Run.new({"method": "cpo"}, "")
    run.learner.actor.layers[-1][1][:] = 50
    decision = Control(run.export()).answer(Sample(1, "", np.zeros(25)))
    assert list(decision.command) == [120, 90, 60, 120, 60, 30]


def damage_weights(model, _):
    tensor = model.graph.initializer[-3]
    tensor.raw_data = np.full(len(tensor.raw_data) // 4, 3, np.float32).tobytes()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "'feat_ros' is missing"),
        (b"not a model at all", "not an ONNX file"),
        (CPO[: len(CPO) // 2], "cut short"),
        (edited(damage_weights), "damaged"),
        (edited(lambda _, m: m.update(format_version=3)), "format_version 3 is newer"),
        (edited(lambda _, m: m["robot"].pop("gears")), "robot.gears: this key is missing"),
        (edited(lambda _, m: m["task"].update(control_period=0)), "control_period"),
        (edited(lambda _, m: m["observation"].reverse()), "observation differs"),
        (edited(lambda g, _: setattr(g.graph.input[0].type.tensor_type.shape.dim[1], "dim_value", 18)), "widths"),
        (edited(lambda g, _: setattr(g.graph.node[0], "domain", "com.microsoft")), "not standard ONNX"),
        (edited(lambda g, _: g.graph.node.pop(3)), "cannot run it"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_name_at_the_start(tmp_path, feat, data, words):
    (tmp_path / "bad.onnx").write_bytes(data)
    code, _, errors = feat("run", "policy:=bad.onnx")
    assert code == 2 and errors.count("\n") == 1
    assert "bad.onnx" in errors and words in errors


@given(st.integers(0, 30_000), st.binary(min_size=1, max_size=8))
def test_damage_anywhere_is_refused_or_harmless(at, junk):
    try:
        policy = Policy(CPO[:at] + junk + CPO[at + len(junk) :], "damaged.onnx")
    except InputError as error:
        assert "damaged.onnx" in str(error)
    else:
        inputs = np.random.default_rng(0).normal(size=(50, 17)), np.zeros((50, 0))
        np.testing.assert_allclose(policy.act(*inputs)[0], Policy(CPO, "").act(*inputs)[0], atol=0.02)


def test_4_kib_of_zeros_anywhere_in_a_policy_are_refused():
    whole = load_policy("cpo").amended().data
    for at in (*range(0, len(whole) - 4096, 1009), len(whole) - 4096):
        with pytest.raises(InputError, match="zeroed.onnx: .*(damaged|not an ONNX file)"):
            Policy(whole[:at] + bytes(4096) + whole[at + 4096 :], "zeroed.onnx")


def test_a_policy_of_format_2_needs_its_checksum_which_survives_onnxs_own_reader():
    model = onnx.load_from_string(Run.new({}, "").export().data)
    assert Policy(model.SerializeToString(), "copy.onnx").manifest.format_version == 2
    model.metadata_props.pop()
    with pytest.raises(InputError, match="checksum"):
        Policy(model.SerializeToString(), "stripped.onnx")


@pytest.mark.parametrize("as_attribute", [False, True])
def test_a_policy_cannot_make_the_loader_read_another_file(tmp_path, monkeypatch, as_attribute):
    def point_outside(model, _):
        tensor = model.graph.initializer[0]
        (tmp_path / "other.bin").write_bytes(tensor.raw_data)
        onnx.external_data_helper.set_external_data(tensor, "other.bin")
        tensor.ClearField("raw_data")
        if as_attribute:
            model.graph.node.insert(0, onnx.helper.make_node("Constant", [], [tensor.name], value=tensor))
            model.graph.initializer.pop(0)

    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="stored in another file"):
        Policy(edited(point_outside), "sly.onnx")


@pytest.mark.parametrize("element", ['<include file="{}"/>', '<asset><mesh file="{}"/></asset>'])
def test_a_model_inside_a_policy_cannot_read_other_files(tmp_path, element):
    (tmp_path / "other.xml").write_text("<mujoco/>")

    def embed(model, manifest):
        manifest["task"]["model"] = "mine.xml"
        xml = f"<mujoco>{element.format(tmp_path / 'other.xml')}</mujoco>"
        model.metadata_props.add(
            key="feat_ros.model", value=json.dumps({"model.xml": base64.b64encode(xml.encode()).decode()})
        )

    with pytest.raises(InputError, match="cannot travel"):
        scene_of(Policy(edited(embed), "sly.onnx"))


@pytest.mark.parametrize(("name", "sigma"), [("cpo", 0.0), ("feat", 0.1), ("feat_plus", 0.2)])
def test_shipped_policies_run_in_gymnasium_under_plain_onnxruntime(name, sigma):
    returns, costs, _ = episodes(name, 30, sigma)
    assert returns.mean() >= 5500 and costs.mean() <= 0.02


def test_the_models_page_names_each_shipped_file_as_it_is():
    listed = dict(re.findall(r"^\| `(\w+)\.onnx` \| `(\w{12})`", (ROOT / "models/README.md").read_text(), re.MULTILINE))
    assert listed == {path.stem: load_policy(path).identity for path in (ROOT / "models").glob("*.onnx")}


def test_a_transfer_widens_a_narrow_exploration_without_counting_it_as_information():
    source = np.array(load_policy("cpo").manifest.exploration)
    floor = float(np.median(source))
    run = Run.new({"source": "cpo", "least_std": floor}, "")
    assert run.export().manifest.exploration == pytest.approx(np.maximum(source, floor), rel=1e-5)
    assert run.learner.source.equal(run.learner.actor.theta)
