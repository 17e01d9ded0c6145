"""Fit a member for each assumption about the shift, and weigh their predictions.

Start at `AdaptiveEnsemble.fit` in ensemble.py. It gets a `Task`, which is one target beside the
fitted `Source`, and measures the `Shift` before it fits any `Member`.
"""
