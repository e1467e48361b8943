"""Saved models: the typed model becomes plain data, so that its classes can move."""

from dataclasses import fields, is_dataclass
from typing import Any

from .._core.inference.anchors import Anchors
from .._core.learning.training import Checkpoint
from .._core.model.convolution import Convolution
from .._core.model.parameters import Parameters
from .._core.model.ramps import Ramps
from .._data.bins import Bins
from .._data.codec import Codec
from .._data.columns import Columns
from .._data.frames import Frame
from .._data.mixed_scaling import MixedScaling
from .._data.scaling import Scaling
from .._data.statistics import Statistics
from .._data.table import Table
from .._data.targets import RealTargets
from .._models.convolutional import ConvolutionalModel
from .._models.log_z import KnownLogZ
from .._models.machine import DeepMachineModel, LabeledMachineModel, MachineModel
from .._models.net import NetModel
from .._models.ratings import Biases, RatingsModel
from .._models.spread import Spread
from .._models.stack import StackModel
from .._models.training import Training
from .migration import from_format_2

FORMAT_VERSION = 3
#: These names and those of the classes' fields are the format.
_PARTS: dict[str, type] = {
    "anchors": Anchors,
    "bins": Bins,
    "checkpoint": Checkpoint,
    "codec": Codec,
    "columns": Columns,
    "convolution": Convolution,
    "convolutional machine": ConvolutionalModel,
    "deep machine": DeepMachineModel,
    "frame": Frame,
    "labeled machine": LabeledMachineModel,
    "log Z": KnownLogZ,
    "machine": MachineModel,
    "mixed scaling": MixedScaling,
    "net": NetModel,
    "parameters": Parameters,
    "ramps": Ramps,
    "rating biases": Biases,
    "ratings": RatingsModel,
    "spread": Spread,
    "real targets": RealTargets,
    "scaling": Scaling,
    "stack": StackModel,
    "statistics": Statistics,
    "table": Table,
    "training": Training,
}
_NAMES = {part: name for name, part in _PARTS.items()}


def _to_plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _to_plain(part) for key, part in value.items()}
    if not is_dataclass(value):
        return value
    saved = {f.name: _to_plain(getattr(value, f.name)) for f in fields(value) if f.init}
    return {"part": _NAMES[type(value)], "fields": saved}


def _from_plain(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if value.keys() != {"part", "fields"}:
        return {key: _from_plain(part) for key, part in value.items()}
    return _PARTS[value["part"]](**{k: _from_plain(v) for k, v in value["fields"].items()})


def to_saved(attributes: dict[str, Any]) -> dict[str, Any]:
    """Return an estimator's attributes as plain data, with the format's version."""
    model = {"_model": _to_plain(attributes["_model"])} if "_model" in attributes else {}
    return attributes | model | {"_format_version": FORMAT_VERSION}


def from_saved(saved: dict[str, Any], estimator: str) -> dict[str, Any]:
    """Return the attributes of an `estimator` that was saved in any format up to today's."""
    attributes = dict(saved)
    # The state holds nothing of scikit-learn's, so its version is no cause to warn.
    attributes.pop("_sklearn_version", None)
    if (version := attributes.pop("_format_version")) > FORMAT_VERSION:
        raise ValueError(
            f"This {estimator} was saved in format {version}, but this skdbn "
            f"reads formats up to {FORMAT_VERSION}. Upgrade skdbn to open it."
        )
    if version <= 2:
        return from_format_2(attributes, estimator)
    if "_model" in attributes:
        attributes["_model"] = _from_plain(attributes["_model"])
    return attributes
