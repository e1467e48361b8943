"""The deep belief net with the label in its top RBM."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .._backend import Backend
from .._core.classification import hidden_means, label_scores
from .._core.parameters import Parameters
from .._core.public import public
from .._core.rows import Rows
from .belief_net import BeliefNetModel
from .dataset import Dataset
from .dbn_transformer import layer_values
from .declaration import estimator, parameter, parameters_of
from .deep import Layer, hidden_layer_sizes_parameter, lift_rows, upward_layers
from .discriminative_rbm import DiscriminativeRBMClassifier, LabeledMachine
from .gaps import TrainedOnCompletedRows
from .pretrained import PretrainedModel, longer_budget, longer_pretraining_parameter
from .progress import Progress
from .rules import POSITIVE, is_sequence, options
from .sampled import SampledModel
from .trained import Metrics, TrainedModel
from .up_down import UpDownModel

_PER_LAYER = {"n_iter": "pretrain_n_iter", "learning_rate": "pretrain_learning_rate"}


@public
@estimator
class GenerativeDBNClassifier(
    LabeledMachine, PretrainedModel, UpDownModel, BeliefNetModel, TrainedOnCompletedRows
):
    """Deep belief net over inputs and label, which classifies and draws examples.

    All hidden layers but the last are pretrained without labels, as `pretrainer` says,
    and `memory` caches them. The last is a :class:`DiscriminativeRBMClassifier` on their
    features, and the sampling parameters are its own. Up-down then fine-tunes the whole.
    A prediction passes means up, and compares the labels' exact free energies.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    rbms_ : list of estimators
        The layers as pretraining left them.
    recognition_rbms_, generative_rbms_ : list of estimators
        The fine-tuned layers for passes up and down; both end with the same top RBM.
    visible_units_ : str
    history_ : dict of lists
        For each epoch of up-down the log 'loss' of some training rows. Validation rows
        add their 'validation_loss', and their accuracy as 'validation_score'.
    $attributes

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skdbn import GenerativeDBNClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> model = GenerativeDBNClassifier((64, 64), pretrain_n_iter=5, n_iter=2, random_state=0)
    >>> model.fit(X, y).sample(y=[3, 8]).shape
    (2, 64)
    """

    _n_phases = 3
    _last_phase = "up-down"
    _upward_weights = BeliefNetModel._upward_weights
    hidden_units: ClassVar[str] = "bernoulli"

    hidden_layer_sizes: int | Sequence[int] = hidden_layer_sizes_parameter((256, 256))
    pretrain_n_iter: int | str | Sequence = longer_pretraining_parameter()
    objective: str = parameter(
        default="hybrid",
        rule=options("generative", "hybrid"),
        doc="""The top RBM maximizes log p(features, y), or else log p(y | features) plus
        `generative_weight` times that.""",
    )
    generative_weight: float = parameter(
        default=0.01, rule=POSITIVE, doc="Weight of the generative term in the hybrid objective."
    )

    def _skips_pretraining(self) -> bool:
        return False  # there is no model without an RBM for each layer

    def _stack_settings(self) -> dict[str, Any]:
        settings, sizes = super()._stack_settings(), self._sizes()
        if len(sizes) < 2:
            raise ValueError(
                f"hidden_layer_sizes must have at least 2 layers, got {sizes}. "
                "For one, use DiscriminativeRBMClassifier."
            )
        for inner, outer in _PER_LAYER.items():
            if is_sequence(settings[inner]):
                settings[inner] = layer_values(outer, settings[inner], len(sizes))[:-1]
        return settings | {"hidden_layer_sizes": sizes[:-1], "output_layer": -1}

    def _stack_state(self) -> dict[str, Any]:
        return super()._stack_state() | longer_budget(self.n_features_in_)

    def _shared_with_top(self) -> dict[str, Any]:
        fields = [*parameters_of(SampledModel), *parameters_of(LabeledMachine)]
        return {field.name: getattr(self, field.name) for field in fields}

    def _pretrain(self, data: Dataset, validation: Dataset | None, progress: Progress) -> None:
        super()._pretrain(data, validation, progress)
        sizes = [*self._fitted_sizes(), self._sizes()[-1]]
        self._remember(sizes=sizes)
        settings = self._shared_with_top() | {"random_state": self._state["seed"]}
        for inner, outer in _PER_LAYER.items():
            value = getattr(self, outer)
            settings[inner] = value[-1] if is_sequence(value) else value
        top = DiscriminativeRBMClassifier(sizes[-1], visible_units="bernoulli", **settings)
        top._begin_above(sizes[-2])
        top._remember(dtype=self._state["dtype"], **self._stack_state())
        top.classes_, top.visible_units_ = self.classes_, "bernoulli"

        run = self._run(data, validation, progress, online=False)
        for rbm in self.rbms_:
            run = lift_rows(rbm, run)
        try:
            TrainedModel._learn(top, run, "top layer")  # its inputs have no gaps
        finally:  # an interrupt leaves it with its finished epochs
            if top.__sklearn_is_fitted__():
                self.rbms_ = [*self.rbms_, top]

    def _top_rbm(self) -> Any:
        names = "objective", "generative_weight", "unlabeled_weight"
        return super()._top_rbm().set_params(**{name: getattr(self, name) for name in names})

    def _measure(self, parameters: Parameters, probe: Rows, validation: Rows | None) -> Metrics:
        xp = probe.xp
        net, factor = self._net(xp, parameters), self._input_factor(xp)
        return self._measure_scores(
            lambda X: label_scores(net.top, net.lift(xp.copy(X) * factor)), probe, validation
        )

    def _layers(self, xp: Backend, top: Any = hidden_means) -> list[Layer]:
        *directed, top_rbm = self.recognition_rbms_
        return [*upward_layers(xp, directed), partial(top, top_rbm._machine(xp))]

    def _scores(self, X: ArrayLike) -> np.ndarray:
        return self._map_layers(X, partial(self._layers, top=label_scores), only_top=True)

    def sample(
        self,
        n_samples: int | None = None,
        *,
        y: ArrayLike | None = None,
        given: ArrayLike | None = None,
        init: ArrayLike | None = None,
        n_steps: int | str = "auto",
        random_state: Any = None,
    ) -> Any:
        """Draw inputs: by Gibbs sampling in the top RBM, then down the directed layers.

        Parameters
        ----------
        n_samples : int, default=None
            Number of rows; by default that of `y`, `given` or `init`, or else 1.
        y : label or array-like of shape (n_samples,), default=None
            The class of every row, or of each. None leaves it to the model.
        given, init, n_steps, random_state
            As in :meth:`DBNTransformer.sample`.

        Returns
        -------
        X : ndarray or DataFrame of shape (n_samples, n_features)
        """
        return self._sample(n_samples, given, init, n_steps, random_state, self._label_states(y))
