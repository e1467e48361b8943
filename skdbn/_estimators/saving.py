"""What a model has learned, as plain data: how it is kept, replaced and pickled."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

FORMAT_VERSION = 2


class SavedModel(BaseEstimator):
    """A model whose learning is in its public attributes and in the dict `_state`.

    Both hold plain data, and a fit replaces their values but never changes one in place;
    only `partial_fit` appends to the lists in `history_`.
    """

    _state: dict[str, Any]

    def _learned(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k.endswith("_") or k == "_state"}

    def _restore(self, learned: dict[str, Any]) -> None:
        for name in self._learned():
            delattr(self, name)
        self.__dict__.update(learned)

    def _remember(self, **state: Any) -> None:
        self._state = {**self._state, **state}

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call 'fit' first.")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_iter_")

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (version := state.pop("_format_version")) > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format {version}, but this skdbn "
                f"reads formats up to {FORMAT_VERSION}. Upgrade skdbn to open it."
            )
        if version == 1 and "visible_units" in state:
            state["column_types"] = None
        # The state holds nothing of scikit-learn's, so its version is no cause to warn.
        state.pop("_sklearn_version", None)
        self.__dict__.update(state)
