"""The parameters of training by sampling."""

from typing import Any

from .base import BaseModel
from .declaration import estimator, parameter
from .rules import AUTO, FLAG, FRACTION, NONE, integer, options


def sampler_parameter(default: str) -> Any:
    """Declare `sampler`."""
    return parameter(
        default=default,
        rule=options(*dict.fromkeys([default, "cd", "pcd", "pt"])),
        doc="""Where the model's samples come from. 'cd' (contrastive divergence) restarts its
        chains at each batch. 'pcd' keeps them, and after every 16 Gibbs steps offers each a
        jump to another cluster. 'pt' keeps them at 10 temperatures, at about five times the
        cost."""
        + (" 'auto' is 'pcd'." if default == "auto" else ""),
    )


@estimator
class SampledModel(BaseModel):
    """An estimator whose gradient comes from Gibbs chains."""

    sampler: str = sampler_parameter("pcd")
    n_gibbs_steps: int = parameter(default=1, rule=integer(1), doc="Gibbs steps per update.")
    n_chains: int | str = parameter(
        default="auto",
        rule=integer(1) | AUTO,
        doc="Number of persistent chains. 'auto' is the batch size, as it always is for 'cd'.",
    )
    center: bool = parameter(
        default=True,
        rule=FLAG,
        doc="Take the gradient in units whose means are subtracted, which learns faster.",
    )
    average: bool = parameter(
        default=True,
        rule=FLAG,
        doc="Keep a running average of the weights, over about the last tenth of training.",
    )
    sparsity_target: float | None = parameter(
        default=None,
        rule=FRACTION | NONE,
        doc="Mean activity towards which each hidden unit's bias is pulled.",
    )
