"""Evaluate kernels. Nothing here learns."""
