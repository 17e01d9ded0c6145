"""Reading and checking input, work on rows in blocks, and samples that fit in memory."""
