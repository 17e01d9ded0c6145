"""Train on the source alone, and then on both domains with GPTKL's losses."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm.auto import tqdm

from ._batches import StepBatches
from ._checkpoints import Checkpoint
from ._copies import copy_to
from ._devices import users_default
from ._losses import mutual_information_gradient, soft_label_gradient, transfer_kernel_gradient
from ._networks import Network
from ._randomness import seed_generators
from ._workers import load

LOSSES = ("cross_entropy", "tkl", "mi")

# Reading a loss makes the host wait for a GPU, so the losses are read only now and then.
_READ_EVERY = 25
_SAVE_EVERY = 250
_RAMP_SHARE = 0.4


@dataclass(frozen=True)
class Recipe:
    tkl_weight: float
    mi_weight: float
    bandwidth: float
    noise: float
    head_rate: float
    backbone_rate: float
    pretrain_steps: int
    adapt_steps: int
    frozen: bool
    mixed_precision: bool
    augment: Callable[[Tensor], Tensor] | None


class Trainer:
    """A network, its optimiser, and the losses so far. A frozen one is fed encoded rows."""

    def __init__(self, network: Network, recipe: Recipe, device: torch.device) -> None:
        self.network = network.to(device).train()
        self.recipe = recipe
        self.device = device
        self.augment = copy_to(recipe.augment, device)
        head = [*network.hidden.parameters(), *network.classifier.parameters()]
        backbone = [] if recipe.frozen else list(network.backbone.parameters())
        self.optimiser = torch.optim.Adam([{"params": head}, {"params": backbone}], fused=True)
        self.history: dict[str, list[float]] = {name: [] for name in LOSSES}

    def restore(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.history = state["history"]

    def run(self, batches: StepBatches, checkpoint: Checkpoint | None, verbose: int) -> None:
        start = len(self.history["cross_entropy"])
        end = self.recipe.pretrain_steps + self.recipe.adapt_steps
        n_workers = max(part.n_workers for part in batches.parts)
        loader = load(batches, range(start, end), self.device, n_workers)
        if verbose:
            loader = tqdm(loader, "GPTKL", total=end, initial=start, unit="step")
        unread = []
        for step, batch in enumerate(loader, start):
            seed_generators(batches.seed, step, 2, device=self.device)
            with users_default(self.device):
                unread.append(self.step(step, *batch))
            done = step + 1
            if done % _READ_EVERY == 0 or done == end:
                self._record(unread)
                unread = []
            if checkpoint is not None and (done % _SAVE_EVERY == 0 or done == end):
                checkpoint.save(self._state(batches.seed))

    def step(
        self, step: int, inputs: Tensor, codes: Tensor, taught: Tensor | None = None
    ) -> Tensor:
        """Take one step. Rows of ``inputs`` past those that ``codes`` labels are the target's.

        Both losses take ``taught``, a teacher's probabilities for those, in place of their own.
        """
        recipe = self.recipe
        n_source = len(codes)
        inputs, codes = (part.to(self.device, non_blocking=True) for part in (inputs, codes))
        # torch keeps its casts of the weights until the outermost autocast block ends, and a fit
        # is one such block.
        torch.clear_autocast_cache()
        if self.augment is not None:
            inputs = self.augment(inputs)
        # bfloat16 has float32's range, so the loss needs no scaling.
        mixed = recipe.mixed_precision
        with torch.autocast(self.device.type, torch.bfloat16) if mixed else nullcontext():
            # One batch of both domains, so that batch normalisation sees both.
            features, logits = (self.network.head if recipe.frozen else self.network)(inputs)
        logits = logits.float()
        cross_entropy = functional.cross_entropy(logits[:n_source], codes)
        losses = [cross_entropy]
        outputs = [cross_entropy]
        gradients = [torch.ones_like(cross_entropy)]
        if len(inputs) > n_source:
            targets = logits.detach().softmax(dim=1)
            targets[:n_source].zero_().scatter_(1, codes[:, None], 1)
            target_logits = logits[n_source:]
            if taught is None:
                mi, on_logits = mutual_information_gradient(target_logits)
            else:
                targets[n_source:] = taught.to(self.device, non_blocking=True)
                mi, on_logits = soft_label_gradient(target_logits, targets[n_source:])
            tkl, on_features = transfer_kernel_gradient(
                features, targets, recipe.bandwidth, recipe.noise
            )
            # At full weight from the start, L_TKL fixes the first pseudo-labels in place, right or
            # wrong.
            ramp = min(1.0, (self._progress(step) / _RAMP_SHARE) ** 2)
            losses = [cross_entropy, tkl, mi]
            outputs = [cross_entropy, features, target_logits]
            gradients += [on_features.mul_(ramp * recipe.tkl_weight).to(features.dtype)]
            gradients += [on_logits.mul_(recipe.mi_weight)]
        self.optimiser.zero_grad()
        torch.autograd.backward(outputs, gradients)
        self._set_rates(step)
        self.optimiser.step()
        return torch.stack(losses).detach()

    def _progress(self, step: int) -> float:
        return max(step - self.recipe.pretrain_steps, 0) / max(self.recipe.adapt_steps, 1)

    def _set_rates(self, step: int) -> None:
        # The rate falls to zero, because no target labels can choose a better step than the last.
        rates = self.recipe.head_rate, self.recipe.backbone_rate
        for group, rate in zip(self.optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * (1 + math.cos(math.pi * self._progress(step))) / 2

    def _record(self, unread: list[Tensor]) -> None:
        for losses in unread:
            for name, value in zip(LOSSES, losses.tolist(), strict=False):
                if not np.isfinite(value):
                    raise ValueError(
                        f"The {name} loss is not finite (NaN or infinity). Lower learning_rate, "
                        "raise noise, or check the backbone's output."
                    )
                self.history[name].append(value)

    def _state(self, seed: int) -> dict[str, Any]:
        return {
            "network": self.network.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "history": self.history,
            "seed": seed,
            "steps": (self.recipe.pretrain_steps, self.recipe.adapt_steps),
        }
