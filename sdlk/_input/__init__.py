"""Validate what users pass, once, for every estimator."""
