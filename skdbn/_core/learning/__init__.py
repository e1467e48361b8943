"""How a model learns: starting points, gradients, chains, optimizers and the loop."""
