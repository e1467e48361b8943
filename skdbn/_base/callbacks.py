"""scikit-learn's callbacks. They are experimental, so skdbn must import without them."""

from typing import Any

from sklearn import get_config
from sklearn.utils.metadata_routing import process_routing

try:
    from sklearn.callback import CallbackSupportMixin, with_callbacks
except ImportError:

    class CallbackSupportMixin:  # type: ignore[no-redef]
        """Offers no `set_callbacks`."""

        _init_callback_context = None

    def with_callbacks(method: Any) -> Any:
        """Leave the method as it is."""
        return method


__all__ = ["CallbackSupportMixin", "metadata_for_hooks", "with_callbacks"]


def metadata_for_hooks(estimator: Any, sample_weight: Any) -> list[Any]:
    """Return what the callbacks get when a task begins, and when it ends."""
    if sample_weight is None or not hasattr(estimator, "set_callbacks"):
        return [None, None]
    if not get_config()["enable_metadata_routing"]:
        return [{"sample_weight": sample_weight}] * 2
    routed = process_routing(estimator, "fit", sample_weight=sample_weight).callback
    return [routed.on_fit_task_begin, routed.on_fit_task_end]
