"""Turn a GPTKL's arguments and validated samples into a trained network."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy import stats
from torch import nn

from .._typing import Array, Names, Seed
from .._utils.warn import warn
from ._batches import StepBatches, random_affine
from ._checkpoints import Checkpoint, describe
from ._copies import copy_to
from ._devices import infer
from ._inputs import Samples, TrainingData, warn_of_extreme_samples
from ._networks import Network, build_network
from ._randomness import seed_generators
from ._teaching import teach
from ._training import Recipe, Trainer

_FRESH_RATE = 1e-3
_PRETRAINED_RATE = 2e-4
_HEAD_SPEED = 100
_WATCHED_SAMPLES = 1024
# Of the source alone. Both domains get five times as many.
_USUAL_STEPS = 500
_STEPS_A_CLASS = 10
_FREE_TO_CHANGE = ("checkpoint_dir", "verbose", "random_state")


@dataclass(frozen=True)
class Settings:
    """The arguments of `GPTKL` that training reads."""

    backbone: Any
    freeze_backbone: bool
    augment: Any
    teacher: str | None
    tkl_weight: float
    mi_weight: float
    bandwidth: float
    noise: float
    batch_size: int
    learning_rate: float | str
    backbone_learning_rate: float | str
    pretrain_steps: int | str
    max_steps: int | str
    precision: str
    checkpoint_dir: Any
    random_state: Seed
    verbose: int


def is_timm_name(backbone: Any) -> bool:
    return isinstance(backbone, str) and backbone != "auto"


def fit_network(
    settings: Settings,
    data: TrainingData,
    columns: Names | None,
    seed: int,
    device: torch.device,
) -> tuple[Network, dict[str, Array]]:
    """Return the trained network, on the CPU, and each loss's history."""
    if not isinstance(settings.backbone, str | nn.Module):
        raise ValueError(
            f"backbone must be 'auto', a timm name or an nn.Module, got {settings.backbone!r}."
        )
    source = data.source
    codes = data.codes
    target = data.target
    is_small_mlp = settings.backbone == "auto" and len(source.sample_shape) == 1
    steps = _count_steps(settings, data, is_small_mlp)
    is_taught = is_small_mlp and settings.teacher is not None
    checkpoint = None
    state = None
    if settings.checkpoint_dir is not None:
        checkpoint = Checkpoint(settings.checkpoint_dir, _identity(settings, data, seed))
        # Refuse another run's checkpoint before a frozen backbone's long pass.
        if (state := checkpoint.load()) is not None:
            seed = state["seed"]
            steps = state["steps"]
            # A run of sdlk 0.4 or earlier goes on as it began.
            is_taught &= "teacher" in state["identity"]
            checkpoint.identity = state["identity"]
    recipe = make_recipe(settings, steps, is_image=len(source.sample_shape) == 3)
    adapted = target if settings.tkl_weight or settings.mi_weight else None
    # The small networks scale each column with the target in view.
    by_column = len(source.sample_shape) == 1 and (settings.backbone != "auto" or adapted is None)
    warned = target is not None and warn_of_extreme_samples(source, target, columns, by_column)
    data = replace(data, target=adapted)
    factors = None
    if is_taught and adapted is not None:
        seed_generators(seed)
        data, factors = teach(data, seed)
    seed_generators(seed, device=device)
    network = copy_to(build_network(settings.backbone, data, device, factors), device)
    if recipe.frozen:
        source = _encode(network, source, device)
        adapted, known = (part and _encode(network, part, device) for part in (adapted, data.known))
        data = replace(data, source=source, target=adapted, known=known)
    batches = StepBatches(
        data, size=settings.batch_size, pretrain_steps=recipe.pretrain_steps, seed=seed
    )
    trainer = Trainer(network, recipe, device)
    if state is not None:
        trainer.restore(state)
    trainer.run(batches, checkpoint, settings.verbose)
    network.zero_grad()
    # A teacher's classes may be as unequal as the target's are.
    if adapted is not None and data.taught is None and not warned:
        forward = Network.head if recipe.frozen else Network.__call__
        watched = adapted.spread(_WATCHED_SAMPLES)
        logits = infer(network, lambda net, batch: forward(net, batch)[1], watched, device)
        _warn_if_collapsed(logits.argmax(axis=1), codes)
    if is_small_mlp:
        # scikit-learn expects a row's result not to depend on its batch, even by rounding.
        network.use_doubles()
    history = {name: np.array(value) for name, value in trainer.history.items()}
    return copy_to(network, "cpu").eval(), history


def _count_steps(settings: Settings, data: TrainingData, is_small_mlp: bool) -> tuple[int, int]:
    """Return the steps on the source alone, and those on both domains."""
    usual = _USUAL_STEPS
    if is_small_mlp:
        # With more, it learns the source's rows by heart, and the target's first pseudo-labels too.
        epoch = len(data.source) // settings.batch_size
        usual = min(usual, max(epoch, _STEPS_A_CLASS * len(data.classes)))
    first = settings.pretrain_steps
    second = settings.max_steps
    return int(usual if first == "auto" else first), int(5 * usual if second == "auto" else second)


def make_recipe(settings: Settings, steps: tuple[int, int], is_image: bool) -> Recipe:
    frozen = settings.freeze_backbone
    augment = settings.augment
    if isinstance(augment, str):
        augment = is_image and not frozen
    if augment and (frozen or not (is_image or callable(augment))):
        raise ValueError("augment needs images, and a backbone that is not frozen.")
    fine_tunes = is_timm_name(settings.backbone) and not frozen
    rate = settings.learning_rate
    if isinstance(rate, str):
        rate = _PRETRAINED_RATE if fine_tunes else _FRESH_RATE
    backbone_rate = settings.backbone_learning_rate
    if isinstance(backbone_rate, str):
        backbone_rate = rate / _HEAD_SPEED if fine_tunes else rate
    return Recipe(
        tkl_weight=float(settings.tkl_weight),
        mi_weight=float(settings.mi_weight),
        bandwidth=float(settings.bandwidth),
        noise=float(settings.noise),
        head_rate=float(rate),
        backbone_rate=float(backbone_rate),
        pretrain_steps=steps[0],
        adapt_steps=steps[1],
        frozen=frozen,
        mixed_precision=settings.precision == "bfloat16",
        augment=augment if callable(augment) else random_affine if augment else None,
    )


def _identity(settings: Settings, data: TrainingData, seed: int) -> dict[str, str]:
    parts = {k: v for k, v in vars(settings).items() if k not in _FREE_TO_CHANGE}
    parts.update(X=data.source, y=_as_samples(data.codes[:, None]), X_target=data.target)
    parts["y_target"] = data.known and _as_samples(np.c_[data.known.index, data.known_codes])
    parts["random_state"] = None if settings.random_state is None else seed
    # A data set's random transforms must draw the same on each reading.
    seed_generators(0)
    return {name: describe(value) for name, value in parts.items()}


def _as_samples(values: Array) -> Samples:
    return Samples(values, np.arange(len(values)), "y")


def _encode(network: Network, samples: Samples, device: torch.device) -> Samples:
    encoded = infer(network, Network.encode, samples, device)
    return Samples(encoded, np.arange(len(encoded)), samples.name)


def _warn_if_collapsed(predicted: Array, codes: Array) -> None:
    found, expected = (np.exp(stats.entropy(np.bincount(each))) for each in (predicted, codes))
    # A few target rows cannot show many classes.
    if found < 0.55 * min(expected, len(predicted) / 4):
        warn(
            f"The target's predictions have collapsed to about {found:.1f} classes, where the "
            f"source has about {expected:.1f}. Unless the target lacks the others, raise "
            "pretrain_steps or bandwidth, or lower tkl_weight.",
        )
