"""The end of a run in simulation: its scorecard, and whether its policy may replace another."""

from dataclasses import replace

from feat_ros.evaluation.acceptance import Standard, objections, scorecard, setbacks
from feat_ros.evaluation.episodes import EvaluationSettings, run_episodes
from feat_ros.evaluation.outcomes import Outcomes
from feat_ros.runtime.policy import Policy
from feat_ros.task.disturbance import Disturbance
from feat_ros.training.run import Run
from feat_ros.training.run_state import Judgement

SEED_OFFSET = 1_000_003  # so that `feat evaluate` meets other episodes than the scorecard did
REHEARSAL_DIVISOR = 3  # the source's own conditions get this much less of the episodes


def will_judge(run: Run) -> bool:
    """A brake has no episodes of the kind that a scorecard counts."""
    return run.settings.verdict_episodes != 0 and not run.scene.task.is_brake


def judge(run: Run) -> Judgement | None:
    """Score the run's policy, and with `keep_source` hold it against its source."""
    if not will_judge(run):
        return None
    return _judgement(run, run.state.beginning.source if run.settings.keep_source else None)


def handover_refusal(run: Run, running: Policy) -> str | None:
    """Why a finished run's policy may not take over from `running`, or None if it may."""
    judgement, source = run.state.judgement, run.state.beginning.source
    if not (judgement and judgement.source_scorecard and source and source.identity == running.identity):
        judgement = _judgement(run, running)
    return " ".join(f"{reason}." for reason in judgement.objections) or None


def candidate(run: Run) -> Policy:
    """The policy that the run has learned, with its scorecard if it has been judged."""
    judgement = _current(run)
    return run.export().amended(scorecard=judgement.scorecard) if judgement else run.export()


def result(run: Run) -> Policy:
    """What the run hands back: its candidate, or its source if the candidate was refused."""
    judgement, source = _current(run), run.state.beginning.source
    if judgement and judgement.objections and source:
        return source.amended(scorecard=judgement.source_scorecard)
    return candidate(run)


def _current(run: Run) -> Judgement | None:
    judgement = run.state.judgement
    return judgement if judgement and judgement.iteration == run.iteration else None


def _judgement(run: Run, source: Policy | None) -> Judgement:
    settings, task, policy = run.settings, run.scene.task, run.export()
    standard = replace(Standard.of(task, settings.fall_limit), more="resume with more --verdict-episodes")
    conditions = settings.judged_under or settings.disturbance()
    episodes, seed = settings.episodes_to_judge(task), (settings.seed + SEED_OFFSET) % 2**63

    def outcomes_of(player: Policy, under: Disturbance, count: int) -> Outcomes:
        evaluation = EvaluationSettings(**dict(under), episodes=count, seed=seed, threads=settings.threads)
        return run_episodes(player, run.scene, evaluation)

    ours = outcomes_of(policy, conditions, episodes)
    card = scorecard(ours, standard, conditions, seed)
    if source is None:
        return Judgement(iteration=run.iteration, scorecard=card)
    theirs = outcomes_of(source, conditions, episodes)
    reasons = objections(ours, standard, theirs)
    if settings.rehearsal and not reasons:
        count = max(2, episodes // REHEARSAL_DIVISOR)
        now, before = (outcomes_of(player, settings.rehearsal, count) for player in (policy, source))
        reasons = [f"under the source's own conditions, {reason}" for reason in setbacks(now, standard, before)]
    return Judgement(
        iteration=run.iteration,
        scorecard=card,
        objections=tuple(reasons),
        source_scorecard=scorecard(theirs, standard, conditions, seed),
    )
