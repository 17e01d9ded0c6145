"""Spare the projection what learning the kernel has computed, or an earlier fit has cached."""

from dataclasses import dataclass
from functools import partial

from .._data.memory import Cache
from .._typing import Array
from .factor import block_products, mix_last_block
from .features import KernelFeatures


@dataclass(frozen=True)
class KnownProducts:
    """For a sample whose learned ``features`` are its reduced ones times ``mixing``."""

    reduction: KernelFeatures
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
