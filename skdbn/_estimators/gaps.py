"""Missing cells in the models that pass their inputs one way: an RBM infers them."""

from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

from .._backend import Array, Backend
from .._core.rows import Rows
from .base import Run
from .progress import Progress
from .trained import TrainedModel
from .visible_units import RBMS, AnyVisibleUnits

_SMALL_RBM_UNITS = 32
_SMALL_RBM_ROWS = 2000
#: Updates and epochs at most: for complete data, where the RBM may never be needed, or not.
_BUDGETS = {False: (100, 20), True: (1500, 60)}


def complete_rows(model: Any, run: Run) -> Run:
    """Return the run with every gap replaced by its expected value under `model`."""

    def complete(rows: Rows) -> Rows:
        if not rows.gaps:
            return rows
        fill = partial(model._complete_training_rows, rows.xp)
        return replace(rows.map(fill, rows.width), gaps=False, sparse=rows.sparse).cached()

    validation = run.validation and complete(run.validation)
    return replace(run, rows=complete(run.rows), validation=validation)


class CompletingModel(AnyVisibleUnits):
    """A model whose gaps its first RBM infers, or else a small one in `_state`."""

    def _gap_model(self) -> Any:
        if rbms := getattr(self, "rbms_", None):
            return rbms[0]
        if "gap_rbm" not in self._state:
            raise ValueError(
                f"X contains NaN, but this {type(self).__name__} was saved in format 1, which "
                "holds no model of its inputs. Fit it again, or go on with partial_fit."
            )
        return self._state["gap_rbm"]

    def _complete(self, xp: Backend, states: Array) -> Array:
        return self._gap_model()._complete_training_rows(xp, states)


class TrainedOnCompletedRows(CompletingModel, TrainedModel):
    """A model that learns from expected values in the gaps, as it later predicts from them."""

    def _learn(self, run: Run, name: str = "training") -> None:
        if not self._has_gap_model():
            self._learn_small_rbm(run)
        super()._learn(self._prepared(run), name)

    def _prepared(self, run: Run) -> Run:
        """Return the run with the inputs that the model itself takes."""
        return complete_rows(self._gap_model(), run)

    def _has_gap_model(self) -> bool:
        """Tell whether pretraining has left a model of the inputs."""
        return bool(getattr(self, "rbms_", None))

    def _learn_small_rbm(self, run: Run) -> None:
        rbm, gaps = copy(self._state.get("gap_rbm")), run.rows.gaps
        if rbm is None:
            rbm = RBMS[self.visible_units_](_SMALL_RBM_UNITS, sampler="cd", n_gibbs_steps=1)
            rbm.set_params(random_state=self._state["seed"])._begin()
        elif run.online and not gaps and rbm._state["n_rows"] >= _SMALL_RBM_ROWS:
            return
        self._share_inputs(rbm.set_params(device=self.device))
        n_updates, n_epochs = _BUDGETS[gaps]
        if self.n_iter != "auto" and not gaps:  # a short fit stays short
            n_epochs = min(n_epochs, max(self.n_iter, 1))
        rbm._remember(budget=(n_updates, n_epochs))
        rows = run.rows.sample(_SMALL_RBM_ROWS * (30 if gaps else 1)).inputs()
        rbm._learn(Run(rows, None, Progress(rbm, None, None), run.online))
        self._remember(gap_rbm=rbm)
