"""Estimators that choose their first layer's units from the data."""

from collections.abc import Sequence

from .base import BaseModel
from .dataset import Dataset
from .declaration import estimator, parameter
from .rules import options
from .scaling import Scaling, Statistics, choose_visible_units


@estimator
class AnyVisibleUnits(BaseModel):
    """The parameter `visible_units`, and the scaling that follows from it."""

    visible_units: str = parameter(
        default="auto",
        rule=options("auto", "bernoulli", "gaussian"),
        doc="""'auto' takes Bernoulli units for two-valued columns and for pixels: columns on
        one scale, or within [0, 1], with a quarter of the cells at an extreme. It takes
        Gaussian units for the rest.""",
    )

    def _input_range(self) -> Sequence[float] | None:
        return self.input_range

    def _scaling_for(self, statistics: Statistics, data: Dataset) -> Scaling:
        if not hasattr(self, "visible_units_"):
            self.visible_units_ = self.visible_units
        if self.visible_units_ == "auto":
            ranged = self._input_range() is not None
            self.visible_units_ = "bernoulli" if ranged else choose_visible_units(statistics, data)
        if self.visible_units_ == "gaussian":
            return Scaling.to_standard(statistics)
        return Scaling.to_unit_range(statistics, self._input_range())
