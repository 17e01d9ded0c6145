"""Remove a drift or a batch effect, and return the rows in their own columns."""
