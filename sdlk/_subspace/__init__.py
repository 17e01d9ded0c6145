"""The kernel and the projections as scikit-learn steps. Start at `_fit` in projection.py."""
