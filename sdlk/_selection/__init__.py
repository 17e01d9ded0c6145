"""Judge adapted models: without the target's labels, or on sites that have them."""

from .reverse import ReverseValidation, make_reverse_validation_scorer
from .sites import cross_validate_domains

# Format 1's pickles look for the scorer's class here.
__all__ = ["ReverseValidation", "cross_validate_domains", "make_reverse_validation_scorer"]
