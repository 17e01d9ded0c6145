"""Spare the projection what learning the kernel has computed, or an earlier fit has cached."""

from dataclasses import dataclass
from functools import partial

from .._input.domains import is_in_a_fold
from .._input.memory import Cache
from .._kernels.factor import block_products, mix_last_block
from .._kernels.protocol import Expansion
from .._typing import Array, Matrix
from .features import Reduction


@dataclass(frozen=True)
class Shortcuts:
    """For a sample whose learned ``features`` are its reduced ones times ``mixing``."""

    reduction: Reduction
    mixing: Array
    features: Array
    cache: Cache

    @property
    def base_gram(self) -> Array | None:
        return self.reduction.base_gram

    def products(self, *fixed: Array) -> Array:
        unmixed = partial(block_products, *fixed, self.reduction.reduced)
        mixed = mix_last_block(self.cache.recall(unmixed, "products"), self.mixing)
        return block_products(*fixed, self.features) if mixed is None else mixed

    def hasten(self, plain: Expansion, weights: Array) -> Expansion:
        if self.cache.memory is None or not is_in_a_fold():
            return plain
        reduce = self.reduction.anchors.expand(self.reduction.weights)
        return RecalledExpansion(plain, reduce, self.mixing @ weights, self.cache)


@dataclass(frozen=True)
class RecalledExpansion:
    """``plain`` by way of the reduced features, for the rows that each cell of a search scores.

    Outside the search, and in a pickle, it is ``plain``: predictions must not fill a cache.
    """

    plain: Expansion
    reduce: Expansion
    weights: Array
    cache: Cache

    @property
    def width(self) -> int:
        return self.plain.width

    def __call__(self, X: Matrix) -> Array:
        if not is_in_a_fold():
            return self.plain(X)
        reduced = self.cache.recall(partial(self.reduce, X), "scored rows", self.cache.digest(X))
        return reduced @ self.weights
