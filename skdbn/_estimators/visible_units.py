"""Estimators that choose their first layer's units from the data."""

from collections.abc import Sequence
from typing import Any

from .._core.units import UNITS, Units
from .bernoulli_rbm import BernoulliRBM
from .column_kinds import choose_visible_units
from .columns import TableModel
from .dataset import Dataset
from .declaration import estimator, parameter
from .gaussian_rbm import GaussianRBM
from .mixed_rbm import MixedRBM
from .rules import options
from .scaling import Scaling
from .statistics import Statistics

#: The RBM for each kind of visible units.
RBMS: dict[str, Any] = {"bernoulli": BernoulliRBM, "gaussian": GaussianRBM, "mixed": MixedRBM}


@estimator
class AnyVisibleUnits(TableModel):
    """The parameter `visible_units`, and the scaling that follows from it."""

    visible_units: str = parameter(
        default="auto",
        rule=options("auto", *RBMS),
        doc="""'auto' takes mixed units, as in :class:`MixedRBM`, for a table with text,
        categories or `column_types`. It takes Bernoulli units for two-valued columns and for
        pixels: columns on one scale, or within [0, 1], with a quarter of the cells at an
        extreme. It takes Gaussian units for the rest.""",
    )

    def _input_range(self) -> Sequence[float] | None:
        return self.input_range

    def _is_mixed(self, has_text: bool) -> bool:
        declared = self.column_types is not None
        if declared and self.visible_units not in ("auto", "mixed"):
            raise ValueError(
                f"column_types needs visible_units='auto' or 'mixed', not {self.visible_units!r}."
            )
        by_choice = self.visible_units == "auto" and (has_text or declared)
        return by_choice or self.visible_units == "mixed"

    def _scaling_for(self, statistics: Statistics, data: Dataset) -> Any:
        if not hasattr(self, "visible_units_"):
            self.visible_units_ = "mixed" if self._table() else self.visible_units
        if self.visible_units_ == "auto":
            ranged = self._input_range() is not None
            self.visible_units_ = "bernoulli" if ranged else choose_visible_units(statistics, data)
        if self.visible_units_ == "mixed":
            return self._mixed_scaling(statistics, data)
        if self.visible_units_ == "gaussian":
            return Scaling.to_standard(statistics)
        return Scaling.to_unit_range(statistics, self._input_range())

    def _first_units(self) -> Units:
        mixed = self.visible_units_ == "mixed"
        return self._training_scaling().units if mixed else UNITS[self.visible_units_]
