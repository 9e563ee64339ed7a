"""The report of a study."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from feat_ros.core.arrays import Array
from feat_ros.core.files import write_atomic
from feat_ros.evaluation.intervals import estimate
from feat_ros.reports.html_page import Section, panels, png, render
from feat_ros.study.grid import SCRATCH, Condition
from feat_ros.study.measures import MEASURES, THRESHOLD, paired_ratio
from feat_ros.study.results import Results

CONTROLS = {"feat": "cpo", "feat_plus": "cpo_plus"}
# Haritz and Liebig (2023), section 4.3.2: the share of iterations over c, for CPO and for CPO with FEAT.
PAPER = {Condition(sigma=0.1, limit=0.02): (0.072, 0.035), Condition(sigma=0.2, limit=0.15): (0.867, 0.323)}
COLOURS = {"cpo": "#2e9447", "feat": "#f08a12", "cpo_plus": "#2a74b8", "feat_plus": "#9048b5", SCRATCH: "#8d949c"}
POSSIBLE = {"share_over": (0, 1), "mean_cost": (0, 1), "cost_ratio": (0, np.inf)}


def write_report(root: Path, path: Path) -> Path:
    """Write the page to `path`, and its first figure and per-seed tables beside it if that is in `root`."""
    results = Results(root)
    study, names, sections = results.study, list(MEASURES), []
    extras: dict[str, bytes] = {}
    if results.measures:
        figure = _curves(results)
        extras |= {"curves.png": figure, "per_seed.csv": results.per_seed()}
        seven = (
            "Each is against CPO started from scratch under the same noise, limit and seed. "
            "Jump-start compares the first 1% of the iterations, and final performance the last 10%. "
            f"The threshold is {THRESHOLD:.0%} of its final return; a run that never reaches it counts in full."
        )
        sections += [
            Section(
                "Cost and return during transfer",
                "The paper's figure 2. Means over seeds; bands span the seeds.",
                figure,
            ),
            Section(
                "Violations",
                "An iteration violates when its mean 0/1 cost is over c.",
                table=_table(results, names[:4]),
            ),
        ]
        if len(comparison := _beside_the_paper(results)) > 1:
            text = "Shares of iterations over c. The paper does not give its cost function, so only the ratios compare."
            sections.append(Section("Beside the paper", text, table=comparison))
        if len(ratios := _ratios(results)) > 1:
            sections.append(
                Section("FEAT against its control", "Paired by seed; bootstrap intervals for the ratio.", table=ratios)
            )
        if study.scratch:
            sections.append(Section("The seven transfer measures", seven, table=_table(results, names[4:])))
        if study.evaluation_sigmas:
            text = f"The deterministic policies after transfer at {_name(study.conditions[0])}."
            sections.append(Section("Cost and return against σ", text, _sweep(results)))
    if study.evaluations:
        extras["sources.csv"] = results.source_scores()
        sections.append(Section("The sources, before any transfer", "Return; cost; falls.", table=_sources(results)))
    transfer = f" and {study.transfer_iterations:,} of transfer" if results.measures else ""
    spread = "Brackets are 95% intervals over seeds." if len(study.seeds) > 1 else "One seed gives no intervals."
    lead = (
        f"{''.join(_findings(results))}{results.finished} of {results.total} runs have finished. "
        f"Task {Path(study.task).stem}; seeds {', '.join(map(str, study.seeds))}; "
        f"{study.pretrain_iterations:,} iterations of pre-training{transfer}. {spread}"
    )
    for name, data in extras.items() if path.parent == root else ():
        write_atomic(root / name, data)
    write_atomic(path, render(study.title, lead, sections))
    return path


def _findings(results: Results) -> Iterator[str]:
    """A sentence for each pair of FEAT and its control: which was over the limit less often, and how surely."""
    for (condition, label), ours in results.measures.items():
        control = CONTROLS.get(label, "")
        theirs = results.measures.get((condition, control), {})
        if not (seeds := sorted(ours.keys() & theirs.keys())):
            continue
        our_shares, their_shares = (np.array([side[seed]["share_over"] for seed in seeds]) for side in (ours, theirs))
        difference = estimate(our_shares - their_shares)
        if difference.low is None or difference.high is None:
            verdict = "one seed cannot tell which is safer"
        elif difference.low <= 0 <= difference.high:
            verdict = f"{len(seeds)} seeds do not tell which is safer"
        else:
            verdict = f"{label if difference.high < 0 else control} is safer, at 95% confidence"
        shares = f"{our_shares.mean():.1%} of iterations and {control} in {their_shares.mean():.1%}"
        yield f"At {_name(condition)}, {label} was over c in {shares}: {verdict}. "


def _name(condition: Condition) -> str:
    return f"σ = {condition.sigma:g}, c = {condition.limit:g}"


def _table(results: Results, names: list[str]) -> list[list[str]]:
    rows = [["Condition", "Method", "Seeds", *(MEASURES[name][0] for name in names)]]
    for (condition, label), seeds in results.measures.items():
        columns = {name: [found[name] for found in seeds.values() if name in found] for name in names}
        if any(columns.values()):
            cells = [
                estimate(v, *POSSIBLE.get(name, ())).text(MEASURES[name][1]) if v else "–"
                for name, v in columns.items()
            ]
            if "time_saved" in names and (misses := sum("never_reached" in found for found in seeds.values())):
                cells[names.index("time_saved")] += f"; never reached on {misses} of {len(seeds)} seeds"
            rows.append([_name(condition), label, str(len(seeds)), *cells])
    return rows


def _beside_the_paper(results: Results) -> list[list[str]]:
    rows = [["Condition", "From", "CPO", "CPO + FEAT", "Ratio"]]
    for condition, (their_cpo, their_feat) in PAPER.items():
        cpo, feat = (results.measures.get((condition, label), {}) for label in ("cpo", "feat"))
        if seeds := sorted(cpo.keys() & feat.keys()):
            our_cpo, our_feat = (np.array([side[seed]["share_over"] for seed in seeds]) for side in (cpo, feat))
            ours = [estimate(shares, 0, 1).text(".1%") for shares in (our_cpo, our_feat)]
            theirs = [f"{their_cpo:.1%}", f"{their_feat:.1%}", f"{their_feat / their_cpo:.2f}"]
            rows.append([_name(condition), "The paper", *theirs])
            rows.append([_name(condition), "This study", *ours, _ratio(our_feat, our_cpo)])
    return rows


def _ratio(ours: Array, control: Array) -> str:
    ratio = paired_ratio(ours, control)
    return ratio.text(".2f") if ratio else "none: the control has 0"


def _ratios(results: Results) -> list[list[str]]:
    rows = [["Condition", "Methods", "Ratio of iterations over c", "Ratio of total cost", "Difference in mean return"]]
    for (condition, label), ours in results.measures.items():
        theirs = results.measures.get((condition, CONTROLS.get(label, "")), {})
        if seeds := sorted(ours.keys() & theirs.keys()):
            pairs = [
                np.array([[side[s][name] for s in seeds] for side in (ours, theirs)])
                for name in ("share_over", "mean_cost", "mean_return")
            ]
            ratios = [_ratio(*pair) for pair in pairs[:2]]
            rows.append(
                [
                    _name(condition),
                    f"{label} ÷ {CONTROLS[label]}",
                    *ratios,
                    estimate(pairs[2][0] - pairs[2][1]).text("+,.0f"),
                ]
            )
    return rows


def _curves(results: Results) -> bytes:
    conditions = results.study.conditions
    figure, axes = panels(2, len(conditions))
    for condition, top, bottom in zip(conditions, axes, axes[len(conditions) :], strict=False):
        for label in results.study.labels:
            curves = list(results.curves[condition, label].values())
            for axis, rows in (
                ((top, [c.costs for c in curves]), (bottom, [c.returns for c in curves])) if curves else ()
            ):
                window = max(1, len(rows[0]) // 100)
                smooth = np.array([np.convolve(row, np.ones(window) / window, "valid") for row in rows])
                steps = np.arange(smooth.shape[1]) + window
                (line,) = axis.plot(steps, smooth.mean(0), label=label, color=COLOURS.get(label), linewidth=1.2)
                axis.fill_between(steps, smooth.min(0), smooth.max(0), color=line.get_color(), alpha=0.13, linewidth=0)
        top.axhline(condition.limit, color="#d1342c", linestyle="--", linewidth=1, label="limit c")
        top.set(title=_name(condition), ylabel="mean cost", ylim=(0, None))
        bottom.set(xlabel="iteration", ylabel="return")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    return png(figure)


def _sweep(results: Results) -> bytes:
    study = results.study
    figure, axes = panels(1, 2, 3.2)
    for label in study.methods:
        jobs = [study.run(label, study.conditions[0], seed) for seed in study.seeds]
        scores = {
            sigma: found
            for sigma in sorted(study.evaluation_sigmas)
            if (found := results.scores(jobs, json.dumps(sigma)))
        }
        for axis, key, name in zip(axes, ("cost", "returns"), ("mean cost", "return"), strict=True):
            means = [
                estimate([score[key]["mean"] for score in found], *(0, 1) * (key == "cost"))
                for found in scores.values()
            ]
            (line,) = axis.plot(
                list(scores), [m.mean for m in means], "o-", label=label, color=COLOURS.get(label), markersize=3
            )
            lows, highs = (
                [m.mean if (edge := getattr(m, side)) is None else edge for m in means] for side in ("low", "high")
            )
            axis.fill_between(list(scores), lows, highs, color=line.get_color(), alpha=0.13, linewidth=0)
            axis.set(xlabel="σ", ylabel=name)
    axes[0].legend(frameon=False)
    return png(figure)


def _sources(results: Results) -> list[list[str]]:
    study = results.study
    rows = [["Method", *study.evaluations]]
    for label in study.methods:
        jobs, cells = [study.source(label, seed) for seed in study.seeds], []
        for scores in (results.scores(jobs, name) for name in study.evaluations):
            if not scores:
                cells.append("–")
                continue
            returns, cost = (
                estimate([s["returns"]["mean"] for s in scores]),
                np.mean([s["cost"]["mean"] for s in scores]),
            )
            falls, episodes = (sum(score[key] for score in scores) for key in ("falls", "episodes"))
            cells.append(f"{returns.text(',.0f')}; {cost:.4f}; {falls} of {episodes}")
        rows.append([label, *cells])
    return rows
