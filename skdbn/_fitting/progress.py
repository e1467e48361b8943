"""Reports from a running fit: verbose lines and scikit-learn's callbacks. And Ctrl-C."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

Attributes = dict[str, Any]


@dataclass
class Report:
    """What all tasks of one fit share."""

    estimator: Any
    X: Any
    y: Any
    #: What the callbacks get when a task begins, and when it ends.
    metadata: list[Any]
    #: Opens the root of the callbacks' tasks; None where scikit-learn has no callbacks.
    open_root: Callable[..., Any] | None
    root: Any = None
    last_time: float = field(default_factory=time.perf_counter)
    any_epoch_ended: bool = False
    interrupted: bool = False

    def begin(self, context: Any) -> Any:
        """Tell the callbacks that a task begins."""
        return context.call_on_fit_task_begin(
            estimator=self.estimator, X=self.X, y=self.y, metadata=self.metadata[0]
        )

    def end(self, context: Any, attributes: Any) -> bool:
        """Tell the callbacks that a task has ended, and return whether one asks to stop."""
        return context is not None and context.call_on_fit_task_end(
            estimator=self.estimator,
            X=self.X,
            y=self.y,
            metadata=self.metadata[1],
            reconstruction_attributes=attributes,
        )


@dataclass(frozen=True)
class Progress:
    """A place in the tree of a fit's tasks."""

    report: Report
    #: Turns the model in training into attributes of the estimator; None if it cannot.
    describe: Callable[[Any], Attributes] | None
    #: The names of the tasks between the fit and this place; None outside the fit.
    label: str | None = None
    context: Any = None
    silent: bool = False

    def opened(self, n_subtasks: int | None) -> Self:
        """Begin the fit itself, whose subtasks are its phases or else its epochs."""
        report = self.report
        if report.open_root and not self.silent:
            report.root = report.begin(report.open_root(max_subtasks=n_subtasks))
        return replace(self, label="", context=None if self.silent else report.root)

    @contextmanager
    def task(self, name: str, n_subtasks: int) -> Iterator[Self]:
        """Run a task: the fit itself if that has not begun, or else a part of this one."""
        if self.label is None:
            yield self.opened(n_subtasks)
            return
        context = self._begin(name, n_subtasks)
        yield replace(self, context=context, label=f"{self.label}{name}, ")
        self.report.end(context, None)

    def _begin(self, name: str, n_subtasks: int = 0) -> Any:
        if self.context is None or self.silent:
            return None
        return self.report.begin(self.context.subcontext(task_name=name, max_subtasks=n_subtasks))

    def of_part(self, whole: Callable[[Any], Any] | None) -> Self:
        """Return the progress of an inner model, from which `whole` may make the outer one."""
        outer = self.describe
        return replace(self, describe=outer and whole and (lambda part: outer(whole(part))))

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Turn Ctrl-C into a flag once there is an epoch to keep, so that the fit can wind up."""
        try:
            yield
        except KeyboardInterrupt:
            if not self.report.any_epoch_ended:
                raise
            self.report.interrupted = True

    def begin_epoch(self) -> Any:
        """Announce an epoch, and return its context for `end_epoch`."""
        return self._begin("epoch")

    def end_epoch(
        self, context: Any, number: int, metrics: dict[str, float], snapshot: Callable[[], Any]
    ) -> bool:
        """Report an epoch, and tell whether a callback asks to stop."""
        if self.silent:
            return False
        report, now = self.report, time.perf_counter()
        seconds, report.last_time, report.any_epoch_ended = now - report.last_time, now, True
        if report.estimator.verbose:
            figures = ", ".join(f"{name} {value:.4g}" for name, value in metrics.items())
            name = type(report.estimator).__name__
            print(f"[{name}] {self.label}epoch {number}: {figures} ({seconds:.2f} s)")
        return report.end(context, lambda: self.describe and self.describe(snapshot()))
