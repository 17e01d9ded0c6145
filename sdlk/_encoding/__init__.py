"""Learn how a table is turned into numbers: each column's reader, and its role."""
