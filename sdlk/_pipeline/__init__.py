"""A Pipeline that carries the target through its steps."""

from .pipeline import AdaptationPipeline, make_adaptation_pipeline

# Format 1's pickles look for the class here.
__all__ = ["AdaptationPipeline", "make_adaptation_pipeline"]
