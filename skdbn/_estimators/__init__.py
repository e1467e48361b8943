"""The scikit-learn contract: parameters, input checks, scaling and the models."""
