"""The time of a GPTKL training step against a cross-entropy step on the same 64 samples."""

import argparse
import statistics
from functools import partial

import numpy as np
import timm
import torch
from timing import seconds

from sdlk import GPTKL
from sdlk.deep._devices import choose_device
from sdlk.deep._fitting import make_recipe
from sdlk.deep._inputs import Reading, TrainingData, read_samples
from sdlk.deep._networks import build_network
from sdlk.deep._training import Trainer

# The shape of a sample, and the number of timed pairs of steps.
BACKBONES = {"MLP": ((2048,), 300), "CNN": ((1, 28, 28), 200), "resnet18": ((3, 224, 224), 5)}


def step_ratio(name: str, device: torch.device) -> float:
    shape, n_pairs = BACKBONES[name]
    inputs, codes = torch.rand(64, *shape), torch.arange(64) % 10
    backbone = timm.create_model(name, num_classes=0) if timm.is_model(name) else "auto"
    samples = read_samples(inputs, "X", Reading())
    data = TrainingData(np.arange(10), samples, codes.numpy(), None, None, np.arange(0))
    network = build_network(backbone, data, device)
    trainer = Trainer(network, make_recipe(GPTKL(augment=False), (1, 1), len(shape) == 3), device)

    def step(n_labelled: int) -> None:
        # Reading the losses waits for a GPU to finish.
        trainer.step(0, inputs, codes[:n_labelled]).tolist()

    # The two kinds take turns, so that a drift in the machine's speed touches both.
    pairs = np.array([[seconds(partial(step, n)) for n in (32, 64)] for _ in range(n_pairs + 2)])
    return statistics.median(pairs[2:, 0] / pairs[2:, 1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backbones", nargs="+", choices=BACKBONES, default=list(BACKBONES))
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    device = choose_device(options.device)
    for name in options.backbones:
        print(f"{name} on {device}: {step_ratio(name, device):.2f} times a cross-entropy step")


if __name__ == "__main__":
    main()
