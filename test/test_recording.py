"""Recording a run, and reporting on it."""

import json
import resource
import time
from collections import Counter

import pytest
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import StoragePlugin, Writer

from feat_ros.bags.reader import Recording
from harness import TUMBLING, agreeing_report, wait_for

pytestmark = pytest.mark.xdist_group("real_time")  # one graph at a time


def test_a_recording_is_a_standard_bag_and_its_report_gives_each_reason(ros, tmp_path, feat):
    name = "<b>run & ö"
    summary = ros.run(config=TUMBLING, duration=30, record=name).summary()
    with AnyReader([tmp_path / name]) as reader:
        messages = list(reader.messages())
        last = {c.topic: reader.deserialize(data, c.msgtype) for c, _, data in messages}
        for plugin in StoragePlugin:  # as `ros2 bag record` stores them: SQLite, and MCAP in chunks
            with Writer(tmp_path / plugin.name, version=9, storage_plugin=plugin) as writer:
                copies = {
                    c.id: writer.add_connection(c.topic, c.msgtype, typestore=reader.typestore)
                    for c in reader.connections
                }
                for connection, received, data in messages:
                    writer.write(copies[connection.id], received, data)
    counts = Counter(connection.topic for connection, *_ in messages)
    assert min(counts[f"/{topic}"] for topic in ("sim/imu", "noisy/odom", "policy/command", "sim/commands")) > 500
    assert last["/safety/violations"].data == summary["violations"] > 0 and last["/safety/state"].data == "STOPPED"
    assert json.loads(last["/safety/settings"].data)["policy"] == summary["policy"]
    pages = []
    for folder in (name, *(plugin.name for plugin in StoragePlugin)):
        pages.append(agreeing_report(feat, folder, summary))
    assert len({page.partition("</h1>")[2] for page in pages}) == 1
    assert "<b>" not in pages[0] and "Not clean: over the limit on tilt" in pages[0]
    assert "<td>fault</td><td>hard limit: " in pages[0] and "<td>pitch (rad)</td><td>-0.3 to 0.3 rad</td>" in pages[0]


def test_a_bag_with_none_of_our_topics_is_refused(tmp_path, feat):
    with Writer(tmp_path / "other", version=9):
        pass
    code, _, errors = feat("report", "other")
    assert code == 2 and "no run of ours" in errors and not (tmp_path / "other/report.html").exists()


@pytest.mark.parametrize("trouble", ["killed", "disk full"])
def test_trouble_loses_at_most_the_last_second_and_leaves_control_alone(ros, tmp_path, feat, trouble):
    states, graph = ros.states(), ros.run(record="bag")
    wait_for(lambda: "ARMED" in states)
    time.sleep(1.7)
    recorder, moment = graph.nodes()["recorder"], time.time()
    if trouble == "killed":
        recorder.kill()
    else:
        recorder.rlimit(resource.RLIMIT_FSIZE, ((tmp_path / "bag/bag_0.mcap").stat().st_size + 1001,) * 2)
    wait_for(lambda: "recorder ended" in graph.output)
    time.sleep(0.5)
    assert states[-1] == "ARMED" and "Traceback" not in graph.output
    assert max(message.received for message in Recording(tmp_path / "bag").messages("/sim/imu")) / 1e9 > moment - 1
    assert feat("report", "bag")[0] == 0 and "cut short" in (tmp_path / "bag/report.html").read_text()
