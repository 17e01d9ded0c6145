"""
Correcting batches of cells
===========================

Two studies measured the same kinds of pancreas cells, but within each type the cells still group
by their study. Can the second be brought on to the first, with the cell types kept apart?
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

from sdlk import BatchCorrector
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
between = raw[is_first & (types == "alpha")].mean(axis=0) - raw[
    ~is_first & (types == "alpha")
].mean(axis=0)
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
# reference loses its beta cells, so the second study has a state of its own. ComBat gets the same
# design. Unlike ComBat, ``BatchCorrector`` keeps each zero a zero.
is_kept = ~(is_first & (types == "beta"))
X, types, study = X[is_kept], types[is_kept], study[is_kept]
X = X[:, np.all([X[study == name].std(axis=0) > 0 for name in ("xin", "wang")], axis=0)]
known = pd.DataFrame({"type": types})
results = {
    "Raw": X,
    "ComBat": pycombat_norm(X.T, study, covar_mod=known, ref_batch="xin").T,
    "BatchCorrector": BatchCorrector("xin").fit_transform(X, sample_domain=study, covariates=known),
}
for name, rows in results.items():
    reference, alpha, beta = (
        rows[(study == where) & (types == kind)].mean(axis=0)
        for where, kind in (("xin", "alpha"), ("wang", "alpha"), ("wang", "beta"))
    )
    print(
        f"{name}: the reference's alpha cells lie {np.linalg.norm(alpha - reference):.1f} from the "
        f"batch's, and {np.linalg.norm(beta - reference):.1f} from its beta cells; "
        f"{np.mean(rows[X == 0] == 0):.0%} of the zeros are kept"
    )
