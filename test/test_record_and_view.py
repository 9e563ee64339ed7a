"""Recording a run, reporting on it, and watching it in a browser."""

import io
import json
import resource
import shutil
import signal
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import StoragePlugin, Writer
from visualization_msgs.msg import MarkerArray

from feat_ros.bags.reader import Recording
from feat_ros.nodes.live_page import Page
from feat_ros.runtime.policy import load_policy
from feat_ros.sim.scene import scene_of
from feat_ros.sim.shapes import Figure
from harness import TUMBLING, agreeing_report, free_port, wait_for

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


def test_the_live_page_shows_a_moving_robot_on_loopback_only(ros, tmp_path):
    port = free_port()
    markers = ros.listen(MarkerArray, "view/markers", keep=lambda message: message.markers)
    # A browser that draws without a GPU takes every core; in lockstep that cannot trip the watchdog.
    graph = ros.run(view="true", view_port=port, lockstep="true")
    wait_for(lambda: len(markers) > 5, 60)
    assert len(markers[-1]) == 3 * 8 and all(-0.1 < marker.pose.position.z < 1.5 for marker in markers[-1])
    listening = [c.laddr for c in graph.nodes()["viewer"].net_connections("tcp") if c.status == "LISTEN"]
    assert listening == [("127.0.0.1", port)]
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or playwright.chromium.executable_path
        if not Path(program).exists():
            pytest.skip("Chromium is not installed; run `make browser`")
        flags = ["--enable-unsafe-swiftshader", "--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=program, args=flags).new_page(
            viewport={"width": 1100, "height": 760}
        )
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(f"http://127.0.0.1:{port}")
        banner = page.get_by_role("status").first
        expect(banner).to_have_text("ARMED", timeout=40_000)
        expect(page.get_by_text("True against noisy")).to_be_visible()
        expect(page).to_have_title("feat_ros console")

        def robot():
            red, _, blue = np.array(Image.open(io.BytesIO(page.screenshot(path=tmp_path / "page.png"))), int)[
                :, :650, :3
            ].T
            return red > blue + 40

        first = wait_for(lambda: [mask] if (mask := robot()).sum() > 1500 else None)[0]
        wait_for(lambda: (robot() != first).sum() > 500)
        page.get_by_role("button", name="Stop").click()
        expect(banner).to_contain_text("STOPPEDstop requestedPress Reset", timeout=20_000)
        page.get_by_role("button", name="Reset").click()
        expect(banner).to_have_text("ARMED", timeout=20_000)
        graph.nodes()["safety_monitor"].suspend()
        expect(banner).to_contain_text("NO DATA", timeout=20_000)
        graph.nodes()["safety_monitor"].resume()
        graph.nodes()["viewer"].suspend()
        expect(page.get_by_text("this page has lost the robot")).to_be_visible(timeout=20_000)
        graph.nodes()["viewer"].resume()
        graph.signal(signal.SIGINT)
        expect(banner).to_contain_text("RUN ENDEDSummary of", timeout=30_000)
    assert all(url.startswith((f"http://127.0.0.1:{port}", "data:", "blob:")) for url in requests)
    assert graph.summary()["state"] == "STOPPED"


def test_the_page_opens_no_public_tunnel_whoever_asks(monkeypatch):
    monkeypatch.setattr("viser._viser.ViserTunnel", lambda *_: pytest.fail("a tunnel was opened"))
    page = Page(Figure(scene_of(load_policy("cpo"))), "127.0.0.1", free_port(), stop=print)
    try:
        assert page.server.request_share_url() is None
    finally:
        page.close()
