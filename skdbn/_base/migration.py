"""Formats 1 and 2, which kept a dict `_state` beside the public attributes."""

from typing import Any

import numpy as np

from .._core.inference.anchors import Anchors
from .._core.learning.training import Checkpoint
from .._core.model.parameters import Parameters
from .._data.codec import Codec
from .._data.columns import Columns
from .._data.frames import Frame
from .._data.mixed_scaling import MixedScaling
from .._data.scaling import Scaling
from .._data.statistics import Statistics
from .._data.table import Table
from .._data.targets import RealTargets
from .._models.log_z import KnownLogZ
from .._models.machine import DeepMachineModel, LabeledMachineModel, MachineModel
from .._models.net import NetModel
from .._models.stack import StackModel
from .._models.training import Training

Saved = dict[str, Any]


def from_format_2(saved: Saved, estimator: str) -> Saved:
    """Return an estimator's attributes in today's form. Its inner estimators already have it."""
    if "visible_units" in saved:
        saved.setdefault("column_types", None)  # format 1 had no such parameter
    if estimator in ("GaussianRBM", "MixedRBM", "RBMImputer"):
        saved |= {"covariance": "diagonal"} | ({"whitening_": None} if "_state" in saved else {})
    if saved.get("sampler") == "pcd":  # its chains jumped
        saved["sampler"] = "auto"
    if (state := saved.pop("_state", None)) is None:
        return saved
    if state.get("twin_layer") == 1:  # each hidden unit of a DBM's top RBM felt half its field
        saved |= {name: saved[name] / 2 for name in ("components_", "intercept_hidden_")}
    if "recognition_rbms_" in saved:
        model: Any = _stack(saved, state)
    else:
        model = _machine(saved, state) if "anchors" in state else _net(saved, state)
    shape = {name: value for name, value in state.get("architecture", {}).items() if name in saved}
    return saved | {"_model": model, "_architecture": shape}


def _codec(saved: Saved, state: Saved) -> Codec:
    n_features, frame, table = saved["n_features_in_"], state.get("frame"), state.get("table")
    columns = Columns(
        n_features,
        saved.get("feature_names_in_"),
        frame and Frame(frame["library"], frame["columns"]),
        table and Table(**table),
    )
    kind = "mixed" if table else "gaussian" if "variances_" in saved else "bernoulli"
    if "statistics" in state:
        statistics = Statistics(**state["statistics"])
    else:  # the features of another RBM
        mean = state["means"][0]
        statistics = Statistics(state["weight"], mean, mean * (1 - mean), 0 * mean, 0 * mean + 1)
    return Codec(
        saved.get("visible_units_", kind),
        columns,
        state["dtype"],
        statistics,
        (MixedScaling if table else Scaling)(**state["scaling"]),
        saved.get("input_range", getattr(saved.get("pretrainer"), "input_range", None)),
        state.get("column_types"),
        state.get("ties"),
        frozen=state.get("fixed_scaling", False),
    )


def _training(saved: Saved, state: Saved) -> Training:
    arrays = dict(state["training"])
    return Training(
        saved["n_iter_"],
        saved["history_"],
        saved["learning_rate_"],
        saved["batch_size_"],
        saved["weight_decay_"],
        state["n_rows"],
        state["weight"],
        Checkpoint(arrays.pop("rows_seen"), arrays.pop("optimizer_steps"), arrays),
    )


def _hidden_units(saved: Saved, state: Saved) -> str:
    fitted = state.get("architecture", {}).get("hidden_units")
    return fitted[0] if fitted else saved.get("hidden_units", "bernoulli")


def _gap_rbm(state: Saved) -> MachineModel | None:
    return state["gap_rbm"].model_ if "gap_rbm" in state else None


def _machine(saved: Saved, state: Saved) -> MachineModel:
    cache, hidden = state["cache"], _hidden_units(saved, state)
    parts: Saved = {
        "codec": _codec(saved, state),
        "parameters": Parameters([], []),
        "anchors": Anchors(state["n_rows"], state["means"], state["anchors"]),
        "seed": state["seed"],
        "n_mean_field_steps": saved.get("n_mean_field_steps", 0),
        "training": _training(saved, state),
        "log_z": KnownLogZ([cache["of"], *cache["log_partition"]] if cache else None),
    }
    if "coefs_" in saved:
        return DeepMachineModel(upper_units=[hidden] * len(saved["coefs_"]), **parts)
    if "label_components_" in saved:
        parts |= {"gap_rbm": _gap_rbm(state), "models_inputs": state["models_inputs"]}
        return LabeledMachineModel(upper_units=[hidden, "categorical"], **parts)
    if "gappy" in state:
        kept = saved["keep_empty_features"] | ~parts["codec"].empty_columns
        marked = saved["indicator_features_"] if saved["add_indicator"] else np.arange(0)
        saved["_output_"] = saved["missing_values"], np.flatnonzero(kept), marked
    return MachineModel(upper_units=[hidden], **parts)


def _net(saved: Saved, state: Saved) -> NetModel:
    hidden, output, targets = [state["hidden_units"]] * len(state["sizes"]), None, None
    if "classes_" in saved:
        output = "categorical"
    elif "target_shape" in state:
        output, statistics = "gaussian", Statistics(**state["target_statistics"])
        columns, scaling = Columns(len(statistics.mean)), Scaling(**state["target_scaling"])
        codec = Codec("gaussian", columns, "float64", statistics, scaling)
        targets = RealTargets(state["target_shape"], codec)
    else:
        hidden = [*hidden[1:], "gaussian", *hidden[1:]]
    parts = _codec(saved, state), hidden, output, Parameters([], []), state["seed"]
    return NetModel(*parts, [], None, _gap_rbm(state), targets, _training(saved, state))


def _stack(saved: Saved, state: Saved) -> StackModel:
    tuned = state.get("up_down") or (saved | {"_state": state} if "training" in state else None)
    up_down = _training(tuned, tuned["_state"]) if tuned else None
    return StackModel(_codec(saved, state), state["seed"], [], [], [], up_down)
