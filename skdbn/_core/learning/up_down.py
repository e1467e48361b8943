"""Contrastive wake-sleep, which tunes a whole belief net."""

from collections.abc import Hashable

from ..._backend import Array
from ..model.belief_net import BeliefNet
from ..model.parameters import Parameters
from ..rows import Batch
from .contrastive import Contrastive
from .hybrid import Hybrid
from .steps import Step
from .training import Objective


class UpDown(Objective):
    """The wake phase trains the generative weights, and the sleep phase the recognition weights.

    The `net` is a view of the `parameters`. Its inputs are multiplied by `input_factor`.
    """

    def __init__(
        self, net: BeliefNet, parameters: Parameters, top: Contrastive, input_factor: Array
    ) -> None:
        super().__init__(top.xp, parameters)
        self.net, self.top, self.input_factor = net, top, input_factor
        self.state = top.state

    def gradient(self, batch: Batch, scale: Array, out: Step) -> None:
        xp, net = self.xp, self.net
        wake = net.sample_up(xp.copy(batch[0]) * self.input_factor)
        top_arguments = (wake[-1], *batch[1:]), scale, out.last(len(net.top.units))
        if isinstance(self.top, Hybrid):  # predictions will come from means, not from samples
            self.top.gradient_predicting_from(net.lift(wake[0]), *top_arguments)
        else:
            self.top.gradient(*top_arguments)
        sleep = net.sample_down(net.top.sample(0, self.top.chains.states))
        for layer, (up, down) in enumerate(zip(net.recognition, net.generation, strict=True)):
            below, above = sleep[layer : layer + 2]
            error = (above - up.mean(1, [below])) * (scale / len(below))
            out.set_weights(2 * layer, below, error)
            xp.lib.sum(error, axis=0, out=out.biases[2 * layer + 1])

            below, above = wake[layer : layer + 2]
            error = (below - down.mean(0, [None, above])) * (scale / len(below))
            out.set_weights(2 * layer + 1, error, above)
            xp.lib.sum(error, axis=0, out=out.biases[2 * layer])

    def take(self, step: Step) -> None:
        step.last(len(self.net.top.units)).uncenter(self.top.offsets)
        step.take()

    def prepare_stride(self, steps: range) -> Hashable:
        return self.top.prepare_stride(steps)

    def end_stride(self) -> None:
        self.top.end_stride()
