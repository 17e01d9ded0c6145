"""Spare the projection what learning the kernel has computed, or an earlier fit has cached."""

from dataclasses import dataclass
from functools import partial

from .._typing import Array
from .factor import block_products, mix_last_block
from .features import KernelFeatures


@dataclass(frozen=True)
class KnownProducts:
    """For a sample whose ``learned`` features are its reduced ones times ``mixing``."""

    features: KernelFeatures
    mixing: Array
    learned: Array

    @property
    def base_gram(self) -> Array | None:
        return self.features.base_gram

    def products(self, *fixed: Array) -> Array:
        unmixed = partial(block_products, *fixed, self.features.reduced)
        mixed = mix_last_block(self.features.cache.recall(unmixed, "products"), self.mixing)
        return block_products(*fixed, self.learned) if mixed is None else mixed
