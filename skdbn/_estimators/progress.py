"""Reports from a running fit: verbose lines, and scikit-learn's callbacks."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

Attributes = dict[str, Any]


@dataclass
class Progress:
    """A place in the tree of a fit's tasks."""

    estimator: Any
    X: Any
    y: Any
    #: Turns a snapshot of the model in training into the attributes of `estimator`.
    describe: Callable[[Any], Attributes] | None = vars
    #: The names of the tasks between the fit and this place; None outside the fit.
    label: str | None = None
    context: Any = None
    #: When the fit began and when each epoch ended; one list for the whole tree.
    times: list[float] = field(default_factory=lambda: [time.perf_counter()])

    @property
    def any_epoch_ended(self) -> bool:
        """Whether any task of this fit has finished an epoch."""
        return len(self.times) > 1

    @contextmanager
    def task(self, name: str, n_subtasks: int) -> Iterator[Self]:
        """Run a task: the fit itself if it is the first, or else a part of this one."""
        is_fit = self.label is None
        label = "" if is_fit else f"{self.label}{name}, "
        if not hasattr(self.estimator, "_skl_callbacks"):
            yield replace(self, label=label)
            return
        if is_fit:
            context = self.estimator._init_callback_context(max_subtasks=n_subtasks)
        else:
            context = self.context.subcontext(task_name=name, max_subtasks=n_subtasks)
        context.call_on_fit_task_begin(estimator=self.estimator, X=self.X, y=self.y)
        yield replace(self, context=context, label=label)
        self._end(context, {} if is_fit else None)

    def begin_epoch(self) -> Any:
        """Announce an epoch, and return its context for `end_epoch`."""
        if self.context is None:
            return None
        context = self.context.subcontext(task_name="epoch")
        return context.call_on_fit_task_begin(estimator=self.estimator, X=self.X, y=self.y)

    def end_epoch(
        self, context: Any, number: int, metrics: dict[str, float], snapshot: Callable[[], Any]
    ) -> bool:
        """Report an epoch, and tell whether a callback asks to stop."""
        self.times.append(time.perf_counter())
        if self.estimator.verbose:
            figures = ", ".join(f"{name} {value:.4g}" for name, value in metrics.items())
            print(
                f"[{type(self.estimator).__name__}] {self.label}epoch {number}: {figures} "
                f"({self.times[-1] - self.times[-2]:.2f} s)"
            )
        if context is None:
            return False
        return self._end(context, lambda: self.describe and self.describe(snapshot()))

    def _end(self, context: Any, attributes: Any) -> bool:
        return context.call_on_fit_task_end(
            estimator=self.estimator, X=self.X, y=self.y, reconstruction_attributes=attributes
        )
