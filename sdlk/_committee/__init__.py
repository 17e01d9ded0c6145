"""Fit a member for each assumption about the shift, and weigh their predictions."""
