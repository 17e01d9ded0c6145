"""The GPTKL estimator. It imports torch only when it is fitted or used."""

import os
import secrets
import sys
from collections.abc import Callable
from dataclasses import fields
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from .._data.columns import align_columns, check_columns, column_labels, remember_columns
from .._stored import Stored
from .._typing import Array, Input, Seed
from .._utils.parallel import call_fork_safely
from .._utils.parameters import (
    check_choice,
    check_flag,
    check_integer,
    check_non_negative,
    check_positive,
    check_seed,
    check_verbose,
)
from .._utils.warn import warn
from ._extra import require_torch

_MAX_BATCH_SIZE = 4096


class GPTKL(
    ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, Stored, BaseEstimator
):
    """Gaussian-process transfer kernel learning (Ge and Sun, 2023). Needs the ``deep`` extra.

    A network is trained on the source, and then on both domains with the loss
    ``cross-entropy + tkl_weight * L_TKL + mi_weight * L_MI``. The last step's model is kept.

    Parameters
    ----------
    backbone : "auto", str or torch.nn.Module, default="auto"
        ``"auto"`` is a small MLP for rows and a small CNN for images of up to 128 pixels a side.
        A timm name loads pretrained weights, and takes uint8 pixels or floats from 0 to 1, resized
        if it has a fixed size. A module is copied, and gets samples of any shape as float32, or
        integers other than images as int64 if it takes those. A new two-layer head goes on top.
    freeze_backbone : bool, default=False
        Compute the backbone's features once, and train only the head.
    augment : "auto", bool or callable, default="auto"
        Scale, turn and shift training images at random. ``"auto"`` does so unless the backbone
        is frozen. A callable, which is copied to the device, maps a batch tensor to a new one.
    teacher : "auto" or None, default="auto"
        For feature rows under the default backbone, ``"auto"`` takes the target's soft labels in
        both losses from a quick ensemble, and gives the columns one scale. Otherwise, and with
        None, the network labels the target itself, as in the paper.
    tkl_weight : float, default=0.1
        Weight of :func:`sdlk.deep.transfer_kernel_loss`, reached after 40% of ``max_steps``.
    mi_weight : float, default=0.1
        Weight of :func:`sdlk.deep.mutual_information_loss`. With both weights 0, the target is
        not used at all.
    bandwidth : float, default=100.0
        The kernel on deep features is ``exp(-d^2 / (2 bandwidth^2))``.
    noise : float, default=0.01
        The Gaussian process's noise variance.
    batch_size : int, default=32
        Samples of each domain in a step.
    learning_rate : "auto" or float, default="auto"
        Adam's rate, which falls to zero over ``max_steps``. ``"auto"`` is 2e-4 when fine-tuning
        a timm backbone, else 1e-3.
    backbone_learning_rate : "auto" or float, default="auto"
        The backbone's own rate. ``"auto"`` is a hundredth of ``learning_rate`` for a timm name,
        and all of it otherwise. For a pretrained module, the paper's rates are 2e-4 and 2e-6.
    pretrain_steps : "auto" or int, default="auto"
        Steps on the source alone. ``"auto"`` is 500, but the small MLP, which soon learns rows by
        heart, takes one epoch or ten steps a class if both are fewer.
    max_steps : "auto" or int, default="auto"
        Steps on both domains, after those. ``"auto"`` is five times that count.
    checkpoint_dir : path or None, default=None
        Folder that the run is saved to every 250 steps, and goes on from. A checkpoint from
        other settings or data is refused.
    device : str or torch.device, default="auto"
        ``"cpu"`` or a CUDA device. ``"auto"`` takes a GPU where there is one.
    precision : {"float32", "bfloat16"}, default="float32"
        ``"bfloat16"`` trains in mixed precision. That is quicker on a recent GPU, but rounds a
        layer's inputs to 8 bits, so standardise those of your own module. Predictions never use it.
    n_workers : int, default=0
        Processes that read a ``Dataset`` ahead, each through its own copy. It changes no result.
        Inside another pool's worker, none are started.
    random_state : int, RandomState or None, default=None
        A seed repeats the result on the CPU. ``None`` differs from fit to fit.
    verbose : int, default=0
        Show a progress bar if not 0.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The source's classes.
    history_ : dict of ndarray
        ``"cross_entropy"`` at every step, and ``"tkl"`` and ``"mi"`` at each that saw the target.
    n_features_in_ : int
        Number of features, or of channels.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had string column names.

    See Also
    --------
    SDLKClassifier : Far quicker, on rows or on a pretrained network's features.

    References
    ----------
    Ge and Sun, "Gaussian Process-Based Transfer Kernel Learning for Unsupervised Domain
    Adaptation", Mathematics 11(22), 4695, 2023.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sdlk import GPTKL
    >>> X, y = load_digits(return_X_y=True)
    >>> model = GPTKL(pretrain_steps=50, max_steps=50, random_state=0)
    >>> model.fit(X[:900], y[:900], X_target=X[900:] + 2).predict_proba(X[900:903] + 2).shape
    (3, 10)
    """

    __metadata_request__fit = {"X_target": True, "sample_domain": True, "y_target": True}  # noqa: RUF012
    # For a model that sdlk 0.4 or earlier stored.
    teacher: str | None = None

    def __init__(
        self,
        *,
        backbone: Any = "auto",
        freeze_backbone: bool = False,
        augment: str | bool | Callable[[Any], Any] = "auto",
        teacher: str | None = "auto",
        tkl_weight: float = 0.1,
        mi_weight: float = 0.1,
        bandwidth: float = 100.0,
        noise: float = 0.01,
        batch_size: int = 32,
        learning_rate: float | str = "auto",
        backbone_learning_rate: float | str = "auto",
        pretrain_steps: int | str = "auto",
        max_steps: int | str = "auto",
        checkpoint_dir: str | os.PathLike[str] | None = None,
        device: Any = "auto",
        precision: str = "float32",
        n_workers: int = 0,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.backbone = backbone
        self.freeze_backbone = freeze_backbone
        self.augment = augment
        self.teacher = teacher
        self.tkl_weight = tkl_weight
        self.mi_weight = mi_weight
        self.bandwidth = bandwidth
        self.noise = noise
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.backbone_learning_rate = backbone_learning_rate
        self.pretrain_steps = pretrain_steps
        self.max_steps = max_steps
        self.checkpoint_dir = checkpoint_dir
        self.device = device
        self.precision = precision
        self.n_workers = n_workers
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Input,
        y: Input = None,
        *,
        X_target: Input = None,
        sample_domain: Input = None,
        y_target: Input = None,
    ) -> Self:
        """Train on a source and a target.

        Parameters
        ----------
        X : array-like, sparse matrix or torch Dataset
            Rows, images of shape (N, C, H, W), a data set of either, whose items may be
            ``(input, label)`` pairs, or a list of PIL pictures or paths, which are resized to the
            first one's size, but at most 32 pixels a side for the small CNN and 224 for others. The
            source or, with ``sample_domain``, both domains.
        y : array-like of shape (n_samples,) or None, default=None
            Class labels of any type. ``None`` reads the source's from a data set's pairs, which
            takes a pass over it. The target's pairs are never read.
        X_target : array-like, sparse matrix or torch Dataset
            The target samples.
        sample_domain : array-like of int, of shape (n_samples,)
            In place of ``X_target``: at least 0 on source samples, and negative on the target's.
        y_target : array-like of shape (n_target,) or None, default=None
            A few target labels; None and NaN are unlabelled. Those samples then make up a
            quarter of each step's labelled ones.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        require_torch()
        from . import _devices, _fitting, _inputs, _randomness

        self._check_parameters()
        self.__dict__.pop("_network", None)
        device = _devices.choose_device(self.device)
        seed = self._draw_seed()
        if getattr(y, "shape", ())[1:] == (1,):
            warn(
                "A column-vector y was passed when a 1d array was expected.", DataConversionWarning
            )
        settings = {field.name: getattr(self, field.name) for field in fields(_fitting.Settings)}
        self._unit_pixels = _fitting.is_timm_name(self.backbone)
        with _randomness.borrowed_generators(device), _devices.own_modes(device):
            reading = self._reading()
            if _inputs.holds_pictures(X):
                reading = self._reading(_inputs.fitting_shape(X, self.backbone))
            data = _inputs.read_training_samples(X, y, X_target, sample_domain, y_target, reading)
            self._shape = data.source.sample_shape
            remember_columns(self, column_labels(X), self._shape[0])
            network, self.history_ = _fitting.fit_network(
                _fitting.Settings(**settings),
                data,
                self._columns,
                seed,
                device,
            )
        self.classes_ = data.classes
        self._network = network
        self._n_features_out = network.n_features
        return self

    def predict(self, X: Input) -> Array:
        """Return the most likely class of each sample, which may be of any kind that fit takes."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_proba(self, X: Input) -> Array:
        """Return each sample's probabilities, with a column for each of ``classes_``."""
        return special.softmax(call_fork_safely(self._infer, X, 1).astype(np.float64), axis=1)

    def transform(self, X: Input) -> Array:
        """Return each sample's 256 deep features, as float32."""
        return call_fork_safely(self._infer, X, 0).astype(np.float32, copy=False)

    def _infer(self, X: Input, output: int) -> Array:
        """``output`` is 0 for the deep features, and 1 for the logits."""
        check_is_fitted(self)
        from . import _devices, _inputs

        X = align_columns(X, self._columns, "X")
        device = _devices.choose_device(self.device, or_cpu=True)
        with _devices.own_modes(device):
            samples = _inputs.read_samples(X, "X", self._reading(self._shape))
            if len(self._shape) == 1:
                check_columns(self, column_labels(X), samples.sample_shape[0], "X")
            _inputs.check_shape(samples, self._shape)
            return _devices.infer(self._network, lambda net, x: net(x)[output], samples, device)

    def _reading(self, shape: tuple[int, ...] = ()) -> Any:
        """Pictures are brought to the size of a sample of this ``shape``."""
        from ._inputs import Reading

        size = (shape[2], shape[1]) if len(shape) == 3 else None
        return Reading(self._unit_pixels, not isinstance(self.backbone, str), self.n_workers, size)

    def _check_parameters(self) -> None:
        check_flag("freeze_backbone", self.freeze_backbone)
        if self.freeze_backbone and self.backbone == "auto":
            raise ValueError("freeze_backbone needs a trained backbone: a timm name or a module.")
        if not (callable(self.augment) or isinstance(self.augment, bool | np.bool_)):
            check_choice("augment", self.augment, ["auto"], "True, False or a callable")
        if self.teacher is not None:
            check_choice("teacher", self.teacher, ["auto"], "None")
        check_non_negative("tkl_weight", self.tkl_weight)
        check_non_negative("mi_weight", self.mi_weight)
        check_positive("bandwidth", self.bandwidth)
        check_positive("noise", self.noise)
        check_integer("batch_size", self.batch_size, 2, _MAX_BATCH_SIZE)
        for name in ("learning_rate", "backbone_learning_rate"):
            if (rate := getattr(self, name)) != "auto":
                check_positive(name, rate)
        for name, fewest in (("pretrain_steps", 0), ("max_steps", int(not self.pretrain_steps))):
            if (steps := getattr(self, name)) != "auto":
                check_integer(name, steps, fewest)
        if not isinstance(self.checkpoint_dir, str | os.PathLike | None):
            raise ValueError(f"checkpoint_dir must be a path or None, got {self.checkpoint_dir!r}.")
        check_choice("precision", self.precision, ["float32", "bfloat16"])
        check_integer("n_workers", self.n_workers, 0)
        check_seed(self.random_state)
        check_verbose(self.verbose)

    def _draw_seed(self) -> int:
        if self.random_state is None:
            return secrets.randbits(31)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "torch" in sys.modules:
            from ._copies import copy_to

            # The user's own modules may be on a GPU that the reader of the pickle lacks.
            state |= {name: copy_to(state[name], "cpu") for name in ("backbone", "augment")}
        if "_network" in state and isinstance(self.backbone, str):
            from ._networks import to_arrays

            state["_network"] = to_arrays(self._network)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if isinstance(state.get("_network"), dict):
            from ._networks import from_arrays

            self._network = from_arrays(state["_network"])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_network")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
