"""
Inside the learned kernel
=========================

A glare makes the target's digits look more like each other than like the source's. What does
learning the kernel change, and how do you give it an objective of your own?
"""

import autograd.numpy as anp
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

from sdlk import SDLKTCA, PDQKKernel
from sdlk.plot import ConvergenceDisplay

X, y = load_digits(n_class=5, return_X_y=True)
X, y = X[np.argsort(y, kind="stable")], np.sort(y)
X_source, y_source, X_target = X[::4], y[::4], X[1::4] + np.tile(np.linspace(0, 8, 8), 8)
both = np.vstack([X_source, X_target])

before = PDQKKernel(objective="marginal", mu=0).fit(X_source, X_target=X_target)
model = SDLKTCA().fit(X_source, y_source, X_target=X_target)


# %%
# An objective is a function of the positive definite matrix P and of the rows' features. This one
# matches the domains' covariances, and holds P near the identity.
def covariances(P: np.ndarray, source: np.ndarray, target: np.ndarray, y: np.ndarray) -> float:
    difference = anp.dot(P, np.cov(source.T) - np.cov(target.T))
    return 1e3 * anp.sum(difference * difference.T) + anp.trace(P) - anp.linalg.slogdet(P)[1]


own = PDQKKernel(objective=covariances, rank=40).fit(X_source, y_source, X_target=X_target)

# %%
# The rows are sorted by domain, and then by class. After learning, each class is far more alike
# across the domains. Five classes need four components, and the eigenvalues drop
# after the fourth.
_, axes = plt.subplots(2, 2, figsize=(9, 8), layout="constrained")
middles = [len(both) / 4, 3 * len(both) / 4]
for ax, kernel, title in zip(axes[0], (before, model.kernel_), ("before", "after"), strict=True):
    ax.imshow(kernel(both), cmap="RdBu_r", vmin=-3, vmax=3)
    ax.set(title=f"The Gram matrix {title} learning")
    ax.set_xticks(middles, ["source", "target"])
    ax.set_yticks(middles, ["source", "target"])
axes[1, 0].semilogy(np.arange(1, 31), model.eigenvalues_, marker="o")
axes[1, 0].set(title="The projection's eigenvalues", xlabel="component")
ConvergenceDisplay.from_estimator(own, ax=axes[1, 1]).ax_.set_title(
    "The solver on our own objective"
)
plt.show()
