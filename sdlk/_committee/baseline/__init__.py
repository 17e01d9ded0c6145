"""The baseline: what the user would have without adapting. Adaptation must beat it."""
