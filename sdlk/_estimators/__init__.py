"""Thin classes, which store arguments, call the layers below, and hold the results."""
