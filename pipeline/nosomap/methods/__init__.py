"""The numerics, as scikit-learn estimators. No files and no SQL."""
