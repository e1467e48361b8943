"""The scikit-learn contract: parameters, the methods that estimators share, and saving."""
