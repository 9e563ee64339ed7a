"""What the live page says."""

import numpy as np
import pytest

from feat_ros.core.config import validate
from feat_ros.reports.console import Console
from feat_ros.safety.period_record import Driver, PeriodRecord
from feat_ros.safety.thresholds import Safety
from feat_ros.task.definition import load_task


def figures(state, interventions=0, reason="", needs_reset=True):
    counts = {"interventions": str(interventions), "seconds": "2.5", "falls": "0"}
    return {"state": state, "reason": reason, "needs_reset": str(needs_reset)} | counts


def walker(simulated=True, **safety):
    console = Console(load_task("walker2d"), validate(Safety, safety, ""), simulated, "/lab")
    console.hear_figures(figures("ARMED") | {"recent_cost/speed": "0.25"}, 10)
    console.hear_period(PeriodRecord(1, 2.5, False, Driver.SHIELD, 0.0, np.array([0, 1]), np.array([0.1, 2.5])), 10)
    return console


def test_every_constraint_is_shown_against_its_limit_and_its_tightest_hard_limit():
    details = walker(hard_limits=[{"signal": "pitch", "max": 0.7}]).details(10.1)
    assert "tilt: 0.10 rad</b><br>limit -0.5 to 0.5 rad; hard limit -1 to 0.7 rad" in details
    assert "speed: 2.50 m/s</b><br>limit at most 2.34 m/s<br>broken lately in 25.0% of periods; 2.5% allowed" in details


def test_nothing_that_is_a_second_old_is_shown_as_current():
    console = walker()
    assert "The shield is driving" in console.banner(10.1)
    assert "ARMED" in console.banner(10.1) and "2.5 m/s" in console.details(10.1)
    assert "NO DATA" in console.banner(11) and "ARMED" not in console.banner(11)
    console.hear_figures(figures("STOPPED", 1, "joints: silent"), 11)
    assert "joints: silent" in console.banner(11) and "speed: no data" in console.details(11)
    assert "2.5 m/s" not in console.details(11)


@pytest.mark.parametrize(("simulated", "advice"), [(True, "Press Reset"), (False, "service call /lab/safety/reset")])
def test_a_stop_that_holds_says_why_and_what_to_do_and_a_reason_stays_text(simulated, advice):
    console = walker(simulated)
    for state in ("BRAKING", "STOPPED", "STOPPED"):
        console.hear_figures(figures(state, 1, "joint '<b>' is missing"), 10)
    assert advice in console.banner(10) and "&lt;b&gt;" in console.banner(10)
    assert console.details(10).count("2.5 s: joint") == 1


def test_a_simulation_that_restarts_by_itself_asks_for_no_reset():
    console = walker()
    console.hear_figures(figures("STOPPED", 1, "hard limit", needs_reset=False), 10)
    assert "hard limit" in console.banner(10) and "Reset" not in console.banner(10)
