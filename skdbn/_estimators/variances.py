"""The variances of real visible units, which act as one more scaling of the data."""

from typing import Any

import numpy as np

from .reading import ReadingModel

_LEAST_VARIANCE = 1e-3


class VarianceModel(ReadingModel):
    """A model that has `variances_` if its first layer learns any."""

    def _n_real(self) -> int:
        """Return how many visible units have a variance, if any has. They come first."""
        return self._state["scaling"].get("n_real", self._n_visible)

    def _least_variances(self) -> np.ndarray:
        """Return the floor under each of those.

        In a mixed layer ties raise it, or a column of ratings would become a row of spikes.
        """
        floors = np.full(self._n_real(), _LEAST_VARIANCE)
        if "ties" not in self._state:
            return floors
        ties, pairs = self._state["ties"][:, self._state["scaling"]["columns"][: len(floors)]]
        return np.sqrt(ties / pairs.clip(min=1)).clip(floors, 0.5)

    def _deviations(self) -> np.ndarray:
        """Return for each visible unit what divides a training row into its state."""
        deviations, variances = np.ones(self._n_visible), getattr(self, "variances_", [])
        deviations[: len(variances)] = np.sqrt(variances)
        return deviations

    def _log_scales(self) -> list[np.ndarray]:
        return [np.log(self._deviations())] if hasattr(self, "variances_") else []

    def _scaling(self) -> Any:
        scaling = self._training_scaling()
        if hasattr(self, "variances_"):
            return scaling._replace(scale=scaling.scale * self._deviations())
        return scaling
