"""skdbn and its peers, each doing the same jobs.

A function takes NumPy data and does the whole job, including any upload to the device.
Libraries are imported inside, so that a process holds only its own contender's threads.
"""

import logging
from functools import cache

import numpy as np


def skdbn_rbm(X, y, device, n_hidden, batch_size, n_epochs):
    from skdbn import BernoulliRBM

    BernoulliRBM(n_hidden, batch_size=batch_size, n_iter=n_epochs, device=device).fit(X)


def sklearn_rbm(X, y, device, n_hidden, batch_size, n_epochs):
    from sklearn.neural_network import BernoulliRBM

    BernoulliRBM(n_hidden, batch_size=batch_size, n_iter=n_epochs).fit(X)


def sklearn_rbm_float64(X, *arguments, **settings):
    sklearn_rbm(X.astype(np.float64), *arguments, **settings)


def _torch_dataset(X, y):
    import torch

    logging.disable(logging.INFO)
    return torch.utils.data.TensorDataset(torch.from_numpy(X), torch.from_numpy(y).long())


def learnergy_rbm(X, y, device, n_hidden, batch_size, n_epochs):
    from learnergy.models.bernoulli import RBM

    model = RBM(X.shape[1], n_hidden, use_gpu=device != "cpu")
    model.fit(_torch_dataset(X, y), batch_size, n_epochs)


def _torch_parameters(n_visible, n_hidden, device):
    import torch

    weights = 0.01 * torch.randn(n_visible, n_hidden, device=device)
    return weights, torch.zeros(n_visible, device=device), torch.zeros(n_hidden, device=device)


def _rbms_model(n_visible, n_hidden, device):
    import torch

    torch.jit.script = lambda function: function  # rbms needs it, but PyTorch has removed it
    from rbms.bernoulli_bernoulli.classes import BBRBM

    return BBRBM(*_torch_parameters(n_visible, n_hidden, device))


def rbms_rbm(X, y, device, n_hidden, batch_size, n_epochs):
    """Its own update, without its training script's file output at every step."""
    import torch

    data, model = torch.from_numpy(X).to(device), _rbms_model(X.shape[1], n_hidden, device)
    from rbms.training.pcd import fit_batch_pcd

    for tensor in model.parameters():
        tensor.grad = torch.zeros_like(tensor)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, maximize=True)
    chains, ones = model.init_chains(batch_size), torch.ones(batch_size, device=device)
    with torch.no_grad():
        for _ in range(n_epochs):
            for rows in torch.randperm(len(X), device=device).split(batch_size):
                optimizer.zero_grad(set_to_none=False)
                chains, _ = fit_batch_pcd((data[rows], ones[: len(rows)]), chains, model, 1, 1.0)
                optimizer.step()
    model.weight_matrix.cpu()


def torch_rbm(X, y, device, n_hidden, batch_size, n_epochs):
    """PCD-1 in place and without autograd. It shuffles, but neither centers nor averages."""
    import torch

    data, (W, b, c) = (
        torch.from_numpy(X).to(device),
        _torch_parameters(X.shape[1], n_hidden, device),
    )
    chains, rate = torch.zeros(batch_size, n_hidden, device=device), 0.05 / batch_size
    for _ in range(n_epochs):
        for rows in torch.randperm(len(X), device=device).split(batch_size):
            v = data[rows]
            h = torch.addmm(c, v, W).sigmoid_()
            v_model = torch.bernoulli(torch.addmm(b, chains, W.T).sigmoid_())
            h_model = torch.addmm(c, v_model, W).sigmoid_()
            W.addmm_(v.T, h, alpha=rate).addmm_(v_model.T, h_model, alpha=-rate)
            b.add_(v.sum(0) - v_model.sum(0), alpha=rate)
            c.add_(h.sum(0) - h_model.sum(0), alpha=rate)
            torch.bernoulli(h_model, out=chains)
    W.cpu()


def skdbn_net(X, y, device, sizes, batch_size, n_epochs):
    from skdbn import DBNClassifier

    plain = {"hidden_units": "rectified", "pretrain_n_iter": 0, "dropout": 0, "input_dropout": 0}
    DBNClassifier(sizes, batch_size=batch_size, n_iter=n_epochs, device=device, **plain).fit(X, y)


def sklearn_net(X, y, device, sizes, batch_size, n_epochs):
    from sklearn.neural_network import MLPClassifier

    MLPClassifier(sizes, batch_size=batch_size, max_iter=n_epochs).fit(X, y)


def torch_net(X, y, device, sizes, batch_size, n_epochs):
    """Eager PyTorch with fused Adam."""
    import torch
    from torch import nn

    inputs, labels = torch.from_numpy(X).to(device), torch.from_numpy(y).long().to(device)
    layers = []
    for n_in, n_out in zip([X.shape[1], *sizes], [*sizes, 10], strict=True):
        layers += [nn.Linear(n_in, n_out, device=device), nn.ReLU()]
    net = nn.Sequential(*layers[:-1])
    optimizer = torch.optim.Adam(net.parameters(), fused=True)
    for _ in range(n_epochs):
        for rows in torch.randperm(len(X), device=device).split(batch_size):
            optimizer.zero_grad()
            nn.functional.cross_entropy(net(inputs[rows]), labels[rows]).backward()
            optimizer.step()
    net.cpu()


def skdbn_drbm(X, y, device, n_hidden, batch_size, n_epochs):
    from skdbn import DiscriminativeRBMClassifier

    DiscriminativeRBMClassifier(
        n_hidden, objective="discriminative", batch_size=batch_size, n_iter=n_epochs, device=device
    ).fit(X, y)


def learnergy_drbm(X, y, device, n_hidden, batch_size, n_epochs):
    from learnergy.models.bernoulli import DiscriminativeRBM

    model = DiscriminativeRBM(X.shape[1], n_hidden, 10, use_gpu=device != "cpu")
    model.fit(_torch_dataset(X, y), batch_size, n_epochs)


def skdbn_conv(X, y, device, n_filters, filter_size, batch_size):
    from skdbn import ConvolutionalRBM

    settings = {"filter_size": filter_size, "batch_size": batch_size, "device": device}
    ConvolutionalRBM(n_filters, n_iter=1, **settings).fit(X)


def learnergy_conv(X, y, device, n_filters, filter_size, batch_size):
    from learnergy.models.bernoulli import ConvRBM

    model = ConvRBM((28, 28), (filter_size, filter_size), n_filters, use_gpu=device != "cpu")
    model.fit(_torch_dataset(X, y), batch_size, 1)


def skdbn_dbm(X, y, device, sizes, **settings):
    from skdbn import DBMTransformer

    DBMTransformer(sizes, pretrain_n_iter=0, n_iter=1, device=device, **settings).fit(X)


def torch_dbm(X, y, device, sizes, batch_size, n_mean_field_steps, n_gibbs_steps):
    """Joint training in place and without autograd; mean-field reuses the input from below."""
    import torch

    data, (W, a, b) = torch.from_numpy(X).to(device), _torch_parameters(784, sizes[0], device)
    U, _, c = _torch_parameters(*sizes, device)
    h1, rate = torch.zeros(batch_size, sizes[0], device=device), 0.02 / batch_size
    for rows in torch.randperm(len(X), device=device).split(batch_size):
        x = data[rows]
        from_below, q2 = torch.addmm(b, x, W), c.sigmoid().expand(len(x), -1)
        for _ in range(n_mean_field_steps):
            q1 = torch.addmm(from_below, q2, U.T).sigmoid_()
            q2 = torch.addmm(c, q1, U).sigmoid_()
        for _ in range(n_gibbs_steps):
            v = torch.bernoulli(torch.addmm(a, h1, W.T).sigmoid_())
            h2 = torch.bernoulli(torch.addmm(c, h1, U).sigmoid_())
            p1 = torch.addmm(b, v, W).addmm_(h2, U.T).sigmoid_()
            h1 = torch.bernoulli(p1)
        W.addmm_(x.T, q1, alpha=rate).addmm_(v.T, p1, alpha=-rate)
        U.addmm_(q1.T, q2, alpha=rate).addmm_(p1.T, h2, alpha=-rate)
        for bias, clamped, free in (a, x, v), (b, q1, p1), (c, q2, h2):
            bias.add_(clamped.sum(0) - free.sum(0), alpha=rate)
    W.cpu()


@cache
def _skdbn_model(n_visible, n_hidden, device):
    from skdbn import BernoulliRBM

    return BernoulliRBM(n_hidden, n_iter=0, device=device).fit(np.eye(n_visible, dtype=np.float32))


def skdbn_gibbs(X, y, device, n_hidden, n_chains, n_steps):
    _skdbn_model(X.shape[1], n_hidden, device).sample(init=X[:n_chains], n_steps=n_steps)


def torch_gibbs(X, y, device, n_hidden, n_chains, n_steps):
    import torch

    v, (W, b, c) = (
        torch.from_numpy(X[:n_chains]).to(device),
        _torch_parameters(784, n_hidden, device),
    )
    for _ in range(n_steps):
        h = torch.bernoulli(torch.addmm(c, v, W).sigmoid_())
        v = torch.bernoulli(torch.addmm(b, h, W.T).sigmoid_())
    v.cpu()


def rbms_gibbs(X, y, device, n_hidden, n_chains, n_steps):
    import torch

    model = _rbms_model(X.shape[1], n_hidden, device)
    chains = model.init_chains(n_chains, start_v=torch.from_numpy(X[:n_chains]).to(device))
    model.sample_state(chains=chains, n_steps=n_steps)["visible"].cpu()


def skdbn_ais(X, y, device, n_hidden, n_chains, n_steps):
    """Half of the chains go forward, and half in reverse after a burn-in on top."""
    model = _skdbn_model(X.shape[1], n_hidden, device)
    model.log_partition(method="ais", n_chains=n_chains // 2, n_steps=n_steps)


def torch_ais(X, y, device, n_hidden, n_chains, n_steps):
    """The usual AIS, with the hidden layer summed out of the importance weights."""
    import torch
    from torch.nn.functional import softplus

    W, b, c = _torch_parameters(X.shape[1], n_hidden, device)
    v, log_weights = torch.bernoulli(b.sigmoid().expand(n_chains, -1)), 0
    for step in range(n_steps):
        before, beta = step / n_steps, (step + 1) / n_steps
        field = torch.addmm(c, v, W)
        log_weights += (softplus(beta * field) - softplus(before * field)).sum(1)
        h = torch.bernoulli(field.mul_(beta).sigmoid_())
        v = torch.bernoulli(torch.addmm(b, h, W.T, alpha=beta).sigmoid_())
    log_weights.logsumexp(0).item()


def rbms_ais(X, y, device, n_hidden, n_chains, n_steps):
    model = _rbms_model(X.shape[1], n_hidden, device)
    from rbms.partition_function.ais import compute_partition_function_ais

    compute_partition_function_ais(n_chains, n_steps + 1, model)
