"""The operator's console in Chromium, against real graphs.

Without a GPU a browser draws on every core, and starves its own clicks. So it draws few and coarse frames here.
"""

import io
import re
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import Twist
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from test_graph_hardware import Bench
from visualization_msgs.msg import MarkerArray

from feat_ros.nodes.live_page import Page
from feat_ros.runtime.policy import load_policy
from feat_ros.sim.scene import scene_of
from feat_ros.sim.shapes import Figure
from harness import TUMBLING, free_port, wait_for

pytestmark = pytest.mark.xdist_group("real_time")  # one graph at a time

DESKTOP, TABLET = {"width": 1100, "height": 760}, {"width": 768, "height": 1024}
FLAGS = ["--enable-unsafe-swiftshader", "--disable-background-networking", "--disable-component-update"]
FEW_FRAMES = """
    window.requestAnimationFrame = draw => setTimeout(() => draw(performance.now()), 250);
    window.cancelAnimationFrame = clearTimeout;
"""
expect.set_options(timeout=40_000)


class Operator:
    """Someone at the page."""

    def __init__(self, browser, folder):
        self.port, self.page, self.folder = free_port(), browser.new_page(viewport=DESKTOP), folder
        self.viewing = {"view": "true", "view_port": self.port}
        self.banner, self.requests = self.page.get_by_role("status").first, []
        self.page.add_init_script(FEW_FRAMES)
        self.page.on("request", lambda request: self.requests.append(request.url))

    def open(self, graph):
        wait_for(lambda: "the live page is at" in graph.output, 60)
        self.page.goto(f"http://127.0.0.1:{self.port}/?fixedDpr=0.5")

    def sees(self, *texts):
        for text in texts:
            expect(self.page.locator("body")).to_contain_text(text)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def screen(self, name="screen"):
        """`[x, y, RGB]`."""
        picture = Image.open(io.BytesIO(self.page.screenshot(path=self.folder / f"{name}.png")))
        return np.array(picture, int)[..., :3].swapaxes(0, 1)

    def robot(self):
        """The pixels of a tan robot, outside the panel."""
        red, _, blue = np.moveaxis(self.screen(), -1, 0)
        tan = red > blue + 40
        tan[self.panel_edge() - 20 :] = tan[:40, :200] = False  # and outside a notice about WebGL
        return tan

    def panel_edge(self):
        return round(self._of_banner("box.getBoundingClientRect().x"))

    def banner_colour(self):
        return self._of_banner("getComputedStyle(box).backgroundColor")

    def _of_banner(self, expression):
        """Found and measured in one step, since each new text replaces the element."""
        return self.page.evaluate(f"(box => {expression})(document.querySelector('[role=status]'))")


@pytest.fixture
def operator(tmp_path):
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or playwright.chromium.executable_path
        if not Path(program).exists():
            pytest.skip("Chromium is not installed; run `make browser`")
        yield (someone := Operator(playwright.chromium.launch(executable_path=program, args=FLAGS), tmp_path))
    assert all(url.startswith((f"http://127.0.0.1:{someone.port}", "data:", "blob:")) for url in someone.requests)


def test_it_shows_a_moving_robot_on_loopback_only_and_never_an_old_state(ros, operator):
    markers = ros.listen(MarkerArray, "view/markers", keep=lambda message: message.markers)
    operator.open(graph := ros.run(200, lockstep="true", **operator.viewing))
    page, banner, nodes = operator.page, operator.banner, graph.nodes()
    wait_for(lambda: len(markers) > 5, 60)
    assert len(markers[-1]) == 3 * 8 and all(-0.1 < marker.pose.position.z < 1.5 for marker in markers[-1])
    listening = [c.laddr for c in nodes["viewer"].net_connections("tcp") if c.status == "LISTEN"]
    assert listening == [("127.0.0.1", operator.port)]
    expect(banner).to_have_text("ARMED")
    expect(page).to_have_title("feat_ros console")
    operator.sees("Policyfeat_plus", "Noise σ0.1", "True against noisy")
    first = wait_for(lambda: [mask] if (mask := operator.robot()).sum() > 1500 else None)[0]
    wait_for(lambda: (operator.robot() != first).sum() > 500)
    armed = operator.banner_colour()
    operator.screen("desktop")

    operator.press("Stop")
    expect(banner).to_contain_text("STOPPEDstop requestedPress Reset")
    assert operator.banner_colour() != armed
    operator.press("Reset")
    expect(banner).to_have_text("ARMED")
    for node, words in (("safety_monitor", "The monitor is not reporting"), ("viewer", "has lost the robot")):
        nodes[node].suspend()
        expect(page.get_by_text(words)).to_be_visible()
        nodes[node].resume()
        expect(page.get_by_text(words)).to_be_hidden()
    nodes["simulator"].suspend()
    operator.sees("Speedno data", "tilt: no data")
    page.reload()
    expect(banner).to_contain_text("STOPPED")
    operator.sees("Speedno data")
    operator.screen("frozen")


def test_it_lists_the_stops_and_says_why_the_next_episode_does_not_start(ros, operator):
    operator.open(graph := ros.run(200, config=TUMBLING, shield="false", **operator.viewing))
    operator.sees(re.compile(r"Last stops[\d.]+ s: hard limit: pitch is"), re.compile("Stops for a fault[1-9]"))
    operator.sees(re.compile(r"Falls\d+Violations[1-9]\d*Shielded periods0"))
    operator.screen("tumbling")
    assert ros.trigger("safety/stop").success
    graph.nodes()["noise_injector"].kill()
    wait_for(lambda: ros.trigger("safety/reset").success)
    expect(operator.banner).to_contain_text("DISARMEDno commands are arriving")


def test_on_a_tablet_it_shows_all_of_an_ant_its_constraints_and_at_the_end_the_summary(ros, operator):
    operator.page.set_viewport_size(TABLET)
    operator.open(graph := ros.run(200, policy="ant", lockstep="true", **operator.viewing))
    limits = r": -?[\d.]+ radlimit -[\d.]+ to [\d.]+ rad; hard limit -[\d.]+ to [\d.]+ rad"
    operator.sees(re.compile(f"roll{limits}"), re.compile(f"pitch{limits}"))

    def is_whole():
        across, _ = np.nonzero(operator.robot())
        return len(across) > 500 and 5 < across.min() < across.max() < operator.panel_edge() - 25

    wait_for(is_whole)
    operator.screen("tablet")
    expect(operator.page.get_by_role("button", name="Stop", exact=True)).to_be_in_viewport(ratio=1)
    graph.signal(signal.SIGINT)
    expect(operator.banner).to_contain_text("RUN ENDEDSummary of")
    summary = graph.summary()
    operator.sees(f"{summary['seconds']:g} s")
    operator.screen("ended")


def test_in_simulation_it_steers_and_changes_the_noise_and_shows_the_noise_nodes_death(ros, operator):
    asked = ros.listen(Twist, "cmd_vel", keep=lambda twist: twist.linear.x)
    operator.open(graph := ros.run(200, policy="go2", lockstep="true", **operator.viewing))
    expect(operator.banner).to_have_text("ARMED")
    sigma, forward, *_ = operator.page.get_by_role("slider").all()
    for slider in (sigma, forward):
        slider.press("ArrowRight")
    operator.sees("Noise σ0.15")
    assert wait_for(lambda: asked)[-1] == pytest.approx(0.05)
    operator.page.get_by_text("True against noisy").evaluate("last => last.scrollIntoView()")
    for always in (operator.banner, operator.page.get_by_role("button", name="Stop", exact=True)):
        expect(always).to_be_in_viewport(ratio=0.9)
    operator.screen("go2")
    graph.nodes()["noise_injector"].kill()
    expect(operator.banner).to_contain_text("STOPPEDthe controller is silent")


def test_on_hardware_it_can_stop_the_robot_and_nothing_else(ros, operator):
    bench = Bench(ros, limit=200, **operator.viewing)
    operator.open(bench.graph)
    expect(operator.banner).to_contain_text("DISARMEDTo start, run: ros2 service call /safety/arm")
    operator.sees(re.compile(r"tilt: -?[\d.]+ rad"))
    assert not any(operator.page.get_by_role("button", name=name, exact=True).count() for name in ("Reset", "Push"))
    assert not operator.page.get_by_role("slider").count()
    assert not any(ros.node.count_publishers(topic) for topic in ("/cmd_vel", "/policy/update"))
    assert [name for name, _ in ros.node.get_client_names_and_types_by_node("viewer", "/")] == ["/safety/stop"]
    operator.press("Stop")
    expect(operator.banner).to_contain_text("STOPPEDstop requestedPut the cause right, then run: ros2 service call")
    bench.rig.kill()
    operator.sees("tilt: no data")
    operator.screen("hardware")
    assert not bench.torques


def test_the_page_opens_no_public_tunnel_whoever_asks(monkeypatch):
    monkeypatch.setattr("viser._viser.ViserTunnel", lambda *_: pytest.fail("a tunnel was opened"))
    page = Page(Figure(scene_of(load_policy("cpo"))), "127.0.0.1", free_port(), stop=print)
    try:
        assert page.server.request_share_url() is None
    finally:
        page.close()
