"""Work on rows a block at a time: in memory, on disk or on a cluster."""
