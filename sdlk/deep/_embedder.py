"""The transformer from texts or pictures to rows. It imports torch only when it is used."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, Self

import narwhals as nw
import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.preprocessing import normalize
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from .._data.frames import is_frame
from .._data.rows import batches
from .._stored import Stored
from .._typing import Array, Input
from .._utils.cache import Cache
from .._utils.parameters import check_integer, check_verbose
from ._extra import require_transformers


class Embedder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Stored, BaseEstimator):
    """Turn texts or pictures into unit-length rows, by a pretrained model. Needs ``embed``.

    The model's own preprocessing and pooling are used, and no code from its repository is run. A
    pickle holds the model's name and revision, and not its weights.

    Parameters
    ----------
    model : str or path
        A name on the Hugging Face Hub, such as ``"facebook/dinov2-small"`` or
        ``"sentence-transformers/all-MiniLM-L6-v2"``, or a folder that holds a model.
    revision : str or None, default=None
        A branch, tag or commit on the Hub. None is the latest at the time of the fit.
    batch_size : int, default=32
        Samples that go through the model at once.
    device : str or torch.device, default="auto"
        ``"cpu"`` or a CUDA device. ``"auto"`` takes a GPU where there is one.
    memory : str, path, joblib.Memory or None, default=None
        Caches each call's rows. A file that has changed is read again.
    verbose : int, default=1
        Show a progress bar if not 0.

    Attributes
    ----------
    revision_ : str or None
        The commit that the fit found, which every later call loads. None for a folder.

    See Also
    --------
    sdlk.datasets.list_image_folder : Lists a folder's pictures.

    Examples
    --------
    >>> from sdlk import Embedder, SDLKClassifier, make_adaptation_pipeline
    >>> pipe = make_adaptation_pipeline(Embedder("facebook/dinov2-small"), SDLKClassifier())
    >>> pipe.fit(paths, labels, X_target=new_paths).predict(new_paths)  # doctest: +SKIP
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        revision: str | None = None,
        batch_size: int = 32,
        device: Any = "auto",
        memory: Any = None,
        verbose: int = 1,
    ) -> None:
        self.model = model
        self.revision = revision
        self.batch_size = batch_size
        self.device = device
        self.memory = memory
        self.verbose = verbose

    def fit(self, X: Input = None, y: Input = None) -> Self:
        """Find the model and its revision. ``X`` and ``y`` are not read.

        Returns
        -------
        self : object
            The fitted embedder.
        """
        if not isinstance(self.model, str | os.PathLike):
            raise ValueError(f"model must be a name or a folder, got {self.model!r}.")
        check_integer("batch_size", self.batch_size, 1)
        check_verbose(self.verbose)
        require_transformers()
        from ._pretrained import find_revision

        self._name = os.path.expanduser(self.model)
        self.revision_ = find_revision(self._name, self.revision)
        self._n_features_out = self._encoder().width
        return self

    def transform(self, X: Input) -> Array:
        """Embed each sample.

        Parameters
        ----------
        X : list, array, series or one-column frame
            Texts, or for a model of pictures PIL pictures or their paths.

        Returns
        -------
        rows : ndarray of shape (n_samples, n_features_out)
            Of float32, and of unit length.
        """
        check_is_fitted(self)
        require_transformers()
        encoder = self._encoder()
        items = _as_items(X)
        cache = Cache.of(self.memory)
        key = None if cache.memory is None else [encoder.describe(item) for item in items]
        embed = partial(self._embed, encoder, items)
        return cache.recall(embed, "embedding", encoder.identity, cache.digest(key))

    def _embed(self, encoder: Any, items: list[Any]) -> Array:
        rows = np.empty((len(items), encoder.width), np.float32)
        name = Path(self._name).name
        with tqdm(desc=name, total=len(items), unit="sample", disable=not self.verbose) as bar:
            for batch in batches(len(items), self.batch_size):
                rows[batch] = normalize(encoder(items[batch]))
                bar.update(len(rows[batch]))
        return rows

    def _encoder(self) -> Any:
        from ._devices import choose_device
        from ._pretrained import load_encoder

        return load_encoder(self._name, self.revision_, choose_device(self.device))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.one_d_array = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = []
        return tags


def _as_items(X: Input) -> list[Any]:
    if getattr(X, "shape", ())[1:] == (1,):
        X = nw.from_native(X, eager_only=True)[:, 0].to_list() if is_frame(X) else X[:, 0]
    if isinstance(X, str | bytes) or not isinstance(X, Iterable) or getattr(X, "shape", ())[1:]:
        raise ValueError(
            "Embedder takes a list or one column of texts, pictures or paths. For one sample, pass "
            "[sample], and for a folder, the paths from sdlk.datasets.list_image_folder."
        )
    return list(X)
