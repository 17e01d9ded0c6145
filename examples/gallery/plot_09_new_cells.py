"""
Labelling cells in a new batch
==============================

One study's pancreas cells have their types, and a second study's cells need them. The second batch
may also hold a type that the first lacks. Which cells should a biologist look at?
"""

# %%
# To play that out, the delta cells are taken out of the source.
import matplotlib.pyplot as plt
from sklearn.decomposition import PCA

from sdlk import SDLKClassifier
from sdlk.datasets import fetch_pancreas

(X_source, y_source), (X_target, truth) = fetch_pancreas("xin"), fetch_pancreas("wang")
expressed = X_target.any(axis=0)
X_source, X_target = X_source[:, expressed], X_target[:, expressed]
kept, is_new = y_source != "delta", truth == "delta"
model = SDLKClassifier().fit(X_source[kept], y_source[kept], X_target=X_target)
print(f"Accuracy on the known types: {model.score(X_target[~is_new], truth[~is_new]):.0%}")

# %%
# A classifier must give each cell a known type. ``novelty`` says how unlike all known types a cell
# is, once the difference between the batches is removed.
novelty = model.novelty(X_target)
top = novelty.argsort()[::-1][: is_new.sum()]
print(f"Of the {len(top)} most novel cells, {is_new[top].sum()} are delta cells.")

points = PCA(4, random_state=0).fit_transform(X_target)[:, :2]
_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for name in sorted(set(truth)):
    left.scatter(*points[truth == name].T, s=10, label=name)
left.set(title="The true types", xlabel="first component", ylabel="second component")
left.legend()
right.scatter(*points.T, s=10, color="lightgrey")
right.scatter(*points[top].T, s=14, color="C3")
right.set(title="The most novel cells", xlabel="first component")
plt.show()

# %%
# Label a few cells, the most novel among them, and the new type becomes a class.
rows = sorted({*model.suggest_labels(9), *top[:5]})
y_target = [truth[row] if row in rows else None for row in range(len(truth))]
model.fit(X_source[kept], y_source[kept], X_target=X_target, y_target=y_target)
others = [row for row in range(len(truth)) if is_new[row] and row not in rows]
found = model.score(X_target[others], truth[others])
print(f"With {len(rows)} labels, {found:.0%} of the other delta cells are found.")
