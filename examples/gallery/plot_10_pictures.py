"""
Pictures through a pretrained model
===================================

Digits from MNIST have labels, and digits from the US postal service need them. One pipeline goes
from the pictures to predictions.
"""

# %%
# ``Embedder`` takes PIL pictures or paths. This network is small, to be quick on a CPU. For
# photographs, take ``"facebook/dinov2-small"``.
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

from sdlk import Embedder, SDLKClassifier, make_adaptation_pipeline
from sdlk.datasets import fetch_mnist_usps


def load(domain: str, count: int = 200) -> tuple[list[Image.Image], np.ndarray]:
    X, y = fetch_mnist_usps(domain)
    rows = np.random.default_rng(0).choice(len(y), count, replace=False)
    pixels = 255 * (X[rows] - X.min()) / np.ptp(X)
    return [Image.fromarray(row.reshape(16, 16).astype(np.uint8)) for row in pixels], y[rows]


(pictures, labels), (new_pictures, truth) = load("mnist"), load("usps")
with TemporaryDirectory() as cache:
    embedder = Embedder("timm/resnet18.a1_in1k", memory=cache, verbose=0)
    pipe = make_adaptation_pipeline(embedder, SDLKClassifier())
    predicted = pipe.fit(pictures, labels, X_target=new_pictures).predict(new_pictures)
    unadapted = pipe.predict(new_pictures, sample_domain="source")
print(f"Unadapted: {np.mean(unadapted == truth):.0%}. Adapted: {np.mean(predicted == truth):.0%}.")

# %%
# These are the pictures that are most worth labelling, with their predictions.
_, axes = plt.subplots(1, 10, figsize=(10, 1.5), layout="constrained")
for ax, row in zip(axes, pipe.suggest_labels(10), strict=True):
    ax.imshow(new_pictures[row], cmap="gray")
    ax.set(title=predicted[row], xticks=[], yticks=[])
plt.show()
