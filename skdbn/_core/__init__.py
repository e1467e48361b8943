"""The mathematics, on any backend and without scikit-learn."""
