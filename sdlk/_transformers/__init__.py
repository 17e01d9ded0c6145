"""The steps that go ahead of a model: the kernel, the projections, and the scaler."""
