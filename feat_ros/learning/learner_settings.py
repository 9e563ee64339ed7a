"""The settings of the networks and of one update."""

import math
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from feat_ros.core.config import Settings, Whole, listed


def _infinity(value: Any) -> Any:
    return "inf" if isinstance(value, str) and value.lower() in (".inf", "∞") else value


Widths = Annotated[tuple[Annotated[Whole, Field(ge=1, le=2048)], ...], Field(max_length=8), BeforeValidator(listed)]
Beta = Annotated[float, Field(gt=0, allow_inf_nan=True), BeforeValidator(_infinity)]

# A transfer takes these from its source, whose weights depend on them. It may add a filter where there is none.
INHERITED = ("hidden", "critic_hidden", "filter_hidden")


class LearnerSettings(Settings):
    hidden: Widths = Field((64, 64), description="widths of the policy's tanh layers")
    critic_hidden: Widths = Field((64, 64), description="widths of each critic's ReLU layers")
    filter_hidden: Widths = Field((), description="widths of the recurrent state filter; none means no memory")
    shared_critics: bool = Field(False, description="the critics share their hidden layers, which is quicker")
    initial_std: float = Field(0.6, gt=0, le=10, description="exploration noise at the start of pre-training")
    imitation: Whole = Field(
        0, ge=0, le=100_000, description="steps in which a new policy first imitates a sketch of its task's gait"
    )
    least_std: float = Field(
        0.0, ge=0, le=10, description="a transfer starts with at least this much exploration noise"
    )
    beta: Beta = Field(math.inf, description="FEAT's trade of value against information; inf is CPO")
    leash: float = Field(10.0, ge=0, description="information cost above which FEAT may step back towards its source")
    gamma: float = Field(0.99, gt=0, lt=1, description="discount")
    lam: float = Field(0.95, ge=0, le=1, description="GAE lambda for reward and information")
    cost_lam: float = Field(0.95, ge=0, le=1, description="GAE lambda for costs")
    smooth_cost: bool = Field(False, description="constrain a smooth upper bound of the 0/1 cost")
    true_critics: bool = Field(False, description="critics see the observation before noise")
    aim: float = Field(1.0, gt=0, le=100, description="the learner aims at this multiple of each limit")
    margin: float = Field(0.0, ge=0, le=100, description="standard errors added to the cost estimate")
    feedback: float = Field(0.0, ge=0, le=1, description="rate at which a cost that stays over its limit tightens it")
    entropy: float = Field(0.0, ge=0, le=1, description="weight of the entropy bonus")
    delta: float = Field(0.01, gt=0, le=1, description="largest mean KL divergence of one update")
    damping: float = Field(0.1, gt=0, description="added to the Fisher matrix's diagonal")
    cg_iterations: Whole = Field(10, ge=1, le=1000, description="conjugate-gradient iterations")
    kronecker: bool = Field(False, description="precondition them layer by layer (K-FAC), so that one or two will do")
    urgency: float = Field(
        1.0, gt=0, le=1, description="share of a step's reach that one broken constraint may claim; 1 is CPO"
    )
    fisher_samples: Whole = Field(1024, ge=1, description="samples that estimate the Fisher matrix")
    backtrack: float = Field(0.8, gt=0, lt=1, description="factor by which the line search shrinks a step")
    backtracks: Whole = Field(15, ge=1, le=1000, description="most tries of the line search")
    critic_rate: float = Field(1e-3, gt=0, le=1, description="Adam's learning rate for the critics and the filter")
    filter_pace: float = Field(
        1.0, gt=0, le=100, description="the filter and a shield's risk learn at this multiple of `critic_rate`"
    )
    critic_epochs: Whole = Field(2, ge=1, le=1000, description="passes over each batch by the critics")
    minibatch: Whole = Field(512, ge=1, description="samples in one step of the critics")
