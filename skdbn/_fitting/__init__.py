"""Fitting a model: its defaults, its epochs, and the training of each kind of model."""
