"""The deep belief net with the label in its top RBM."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._base.classifier import Classifier
from .._base.declaration import estimator, parameter
from .._base.density import sample_request
from .._base.estimator import FitCall, Seed
from .._base.parameters import GENERATIVE_PRETRAINING
from .._base.rules import POSITIVE, is_sequence, options
from .._core.model.classification import label_scores
from .._data.codec import Visible
from .._fitting import defaults
from .._fitting.epochs import Settings
from .._fitting.machines import Sampling
from .._fitting.rbms import LabelObjective, RBMSettings, train_label_rbm
from .._fitting.run import Data, draw_seed, gather, held_out_share
from .._fitting.stacks import recoded, through, train_up_down
from .._models.stack import StackModel, density_of
from .._models.training import Training
from ..rbm.discriminative import DiscriminativeRBMClassifier
from ._pretraining import pretrain, visible_of, with_pretrainer
from ._stack import Stack, as_fitted, layer_values

_PER_LAYER = {"n_iter": "pretrain_n_iter", "learning_rate": "pretrain_learning_rate"}
#: The parameters of the top RBM that are not the classifier's own.
_NOT_SHARED = ("batch_size", "weight_decay", "column_types")


@estimator
class GenerativeDBNClassifier(Classifier[StackModel], Stack):
    """Deep belief net over inputs and label, which classifies and draws examples.

    All hidden layers but the last are pretrained without labels, as `pretrainer` says,
    and `memory` caches them. The last is a :class:`DiscriminativeRBMClassifier` on their
    features, and the sampling parameters are its own. Up-down then fine-tunes the whole,
    as `learning_rate`, `n_iter` and `batch_size` say.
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

    hidden_layer_sizes: int | Sequence[int] = (256, 256)
    _: KW_ONLY
    learning_rate: float | str = "auto"
    n_iter: int | str = "auto"
    batch_size: int | str = "auto"
    weight_decay: float | str = 0.0
    objective: str = parameter(
        default="hybrid",
        rule=options("generative", "hybrid"),
        doc="""The top RBM maximizes log p(features, y), or else log p(y | features) plus
        `generative_weight` times that.""",
    )
    generative_weight: float = parameter(default=0.01, rule=POSITIVE)
    class_weight: Mapping | str | None = None
    unlabeled: Any = None
    unlabeled_weight: float = 0.1
    pretrain_n_iter: int | str | Sequence = parameter(default="auto", doc=GENERATIVE_PRETRAINING)
    pretrain_learning_rate: float | str | Sequence = "auto"
    pretrainer: Any = None
    memory: Any = None
    visible_units: str = "auto"
    column_types: Mapping | Sequence | str | None = None
    output_layer: int | str = -1
    sampler: str = "auto"
    n_gibbs_steps: int = 1
    n_chains: int | str = "auto"
    sparsity_target: float | None = None
    center: bool = True
    average: bool = True
    learning_rate_schedule: str = "linear"
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 10
    warm_start: bool = False
    device: str = "cpu"
    verbose: int = 0
    random_state: Seed = None

    _defaults = defaults.UP_DOWN
    _has_phases = True

    def _fit(self, call: FitCall[StackModel]) -> StackModel:
        data = self._data(call, visible_of(self))
        labeled = self._with_labels(call, data, keeps_unlabeled=True)
        stack = call.earlier or self._pretrain(data, labeled)
        settings = gather(Settings, self, defaults=self._defaults, phase="up-down")
        sampling, goal = gather(Sampling, self), gather(LabelObjective, self)
        return train_up_down(stack, settings, sampling, goal, labeled.run(held_out_share(self)))

    def _pretrain(self, data: Data, labeled: Data) -> StackModel:
        *lower_sizes, top_size = sizes = np.ravel(self.hidden_layer_sizes).tolist()
        if not lower_sizes:
            raise ValueError(
                f"hidden_layer_sizes must have at least 2 layers, got {sizes}. "
                "For one, use DiscriminativeRBMClassifier."
            )
        lower: dict[str, Any] = {}
        upper: dict[str, Any] = {}
        for inner, outer in _PER_LAYER.items():
            values = layer_values(outer, value := getattr(self, outer), len(sizes))
            lower[inner], upper[inner] = values[:-1] if is_sequence(value) else value, values[-1]
        budget = defaults.generative_pretraining(data.codec.columns.n_features)
        rbms = pretrain(self, data, budget, hidden_layer_sizes=lower_sizes, **lower)

        top = self._top_rbm(top_size, data.seed, **upper)
        run = through(rbms, replace(labeled, online=False).run(held_out_share(self)))[-1]
        run = recoded(run, gather(Visible, top), None)
        run = replace(run, seed=draw_seed(top.random_state), progress=run.progress.of_part(None))
        names = {"phase": "top layer", "rate_name": "pretrain_learning_rate"}
        settings = RBMSettings.of(top, defaults.LABEL_RBM, budget=budget, **names)
        model = train_label_rbm(settings, gather(LabelObjective, top), run, None, None)
        return StackModel.tied(data.codec, data.seed, [*rbms, as_fitted(top, model, budget)])

    def _top_rbm(self, size: int, seed: int, **settings: Any) -> DiscriminativeRBMClassifier:
        own = {name: value for name, value in vars(self).items() if name not in _NOT_SHARED}
        shared = {f.name: own[f.name] for f in fields(DiscriminativeRBMClassifier) if f.name in own}
        settings |= {"visible_units": "bernoulli", "input_range": (0, 1), "random_state": seed}
        top = DiscriminativeRBMClassifier(size, **shared | settings)
        top.classes_ = self.classes_
        return top

    def _store(self, model: StackModel) -> StackModel:
        self._store_training(model.up_down or Training())
        return super()._store(model)

    def set_params(self, **params: Any) -> Self:
        """Set parameters; those of the pretrainer even when it is None."""
        return super().set_params(**with_pretrainer(self, params))

    def _scores(self, X: ArrayLike) -> np.ndarray:
        layers = range(len((model := self.model_).rbms))
        return model.features(self._read(X), self.device, layers[-1:], label_scores)

    def sample(
        self,
        n_samples: int | None = None,
        *,
        y: ArrayLike | None = None,
        given: Any = None,
        init: ArrayLike | None = None,
        n_steps: int | str = "auto",
        random_state: Seed = None,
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
        labels, seed = self._label_states(y), self._seed(random_state)
        request = sample_request(self, seed, n_samples, given, init, n_steps, labels=labels)
        return density_of(self.model_, self._annealing()).sample(request)
