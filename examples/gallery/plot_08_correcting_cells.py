"""
Cells from two studies: batch effects and a new type
====================================================

Two studies measured the same kinds of pancreas cells, but within each type the cells still group
by their study. Can the second be brought on to the first, with the cell types kept apart? And what
if it holds a type that the first lacks?
"""

# %%
# Neither method is told any cell's type. Harmony moves the leading components.
# ``BatchCorrector`` gives back each gene's value, so any later tool can read its rows.
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from harmonypy import run_harmony
from inmoose.pycombat import pycombat_norm
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

from sdlk import BatchCorrector, SDLKClassifier
from sdlk.datasets import fetch_pancreas

first, second = fetch_pancreas("xin"), fetch_pancreas("wang")
X, types = map(np.concatenate, zip(first, second, strict=True))
X = X[:, second[0].any(axis=0)]
study = np.repeat(["xin", "wang"], [len(first[1]), len(second[1])])

corrected = BatchCorrector(reference="xin").fit_transform(X, sample_domain=study)
raw, ours = map(PCA(20, random_state=0).fit(X).transform, (X, corrected))
harmony = run_harmony(raw, pd.DataFrame({"study": study}), "study", verbose=False).Z_corr

# %%
# A good correction mixes the studies, and lets one study's types name the other's cells. Test a
# gene's difference between types on the uncorrected values, as correcting draws the types apart.
results, is_first = {"Raw": raw, "Harmony": harmony, "BatchCorrector": ours}, study == "xin"
is_alpha = types == "alpha"
between = raw[is_first & is_alpha].mean(axis=0) - raw[~is_first & is_alpha].mean(axis=0)
_, axes = plt.subplots(2, 3, figsize=(12, 7.5), sharex=True, sharey=True, layout="constrained")
for (name, rows), column in zip(results.items(), axes.T, strict=True):
    voters = KNeighborsClassifier().fit(rows[is_first], types[is_first])
    named = voters.score(rows[~is_first], types[~is_first])
    neighbours = NearestNeighbors(n_neighbors=15).fit(rows).kneighbors(return_distance=False)
    mixed = np.mean(study[neighbours] != study[:, None])
    print(f"{name}: {named:.1%} named rightly; {mixed:.0%} of neighbours are of the other study")
    for ax, groups in zip(column, (study, types), strict=True):
        for group in np.unique(groups):
            ax.scatter(rows[groups == group, 0], rows[groups == group] @ between, s=6, label=group)
        ax.set(title=name, xticks=[], yticks=[])
for ax in axes[:, 0]:
    ax.set(xlabel="first component", ylabel="along the studies' difference")
    ax.legend()
plt.show()

# %%
# **With covariates.** If each cell's type is known, give it, and its effect is kept. Here the
# reference loses its delta cells, so the second study has a type of its own. ComBat gets the same
# design. Unlike ComBat, ``BatchCorrector`` keeps each zero a zero.
is_kept = ~(is_first & (types == "delta"))
X, types, study = X[is_kept], types[is_kept], study[is_kept]
X = X[:, np.all([X[study == name].std(axis=0) > 0 for name in ("xin", "wang")], axis=0)]
known = pd.DataFrame({"type": types})
results = {
    "Raw": X,
    "ComBat": pycombat_norm(X.T, study, covar_mod=known, ref_batch="xin").T,
    "BatchCorrector": BatchCorrector("xin").fit_transform(X, sample_domain=study, covariates=known),
}
for name, rows in results.items():
    reference, alpha, delta = (
        rows[(study == where) & (types == kind)].mean(axis=0)
        for where, kind in (("xin", "alpha"), ("wang", "alpha"), ("wang", "delta"))
    )
    print(
        f"{name}: the reference's alpha cells lie {np.linalg.norm(alpha - reference):.1f} from the "
        f"batch's, and {np.linalg.norm(delta - reference):.1f} from its delta cells; "
        f"{np.mean(rows[X == 0] == 0):.0%} of the zeros are kept"
    )

# %%
# **Without the second study's types**, a classifier must give each cell a known one. ``novelty``
# says how unlike all known types a cell is, once the batch effect is removed.
is_first = study == "xin"
X_source, y_source, X_target, truth = X[is_first], types[is_first], X[~is_first], types[~is_first]
model = SDLKClassifier().fit(X_source, y_source, X_target=X_target)
is_new = truth == "delta"
top = model.novelty(X_target).argsort()[::-1][: is_new.sum()]
print(f"Accuracy on the known types: {model.score(X_target[~is_new], truth[~is_new]):.0%}")
print(f"Of the {len(top)} most novel cells, {is_new[top].sum()} are delta cells.")

# %%
# Label a few cells, the most novel among them, and the new type becomes a class.
is_labelled = np.isin(np.arange(len(truth)), [*model.suggest_labels(9), *top[:5]])
model.fit(X_source, y_source, X_target=X_target, y_target=np.where(is_labelled, truth, None))
others = is_new & ~is_labelled
found = model.score(X_target[others], truth[others])
print(f"With {is_labelled.sum()} labels, {found:.0%} of the other delta cells are found.")
