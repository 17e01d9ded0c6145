"""Fixed kernels, and the PDQK with its objectives and solver."""
