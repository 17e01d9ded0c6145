"""
Corn spectra across instruments
===============================

A calibration for protein in corn moves to a second spectrometer. What to do depends on what you
have: only the new spectra, some samples that both instruments scanned, or some new assays.
"""

import matplotlib.pyplot as plt
import numpy as np
from chemotools.adaptation import DirectStandardization
from mapie.regression import SplitConformalRegressor
from sklearn.linear_model import RidgeCV

from sdlk import SDLKRegressor
from sdlk.datasets import fetch_corn
from sdlk.plot import ReportDisplay

(first, properties), (second, _) = fetch_corn("m5"), fetch_corn("mp6")
protein = properties[:, 2]
X_source, y_source, X_target, y_target = first[::2], protein[::2], second[1::2], protein[1::2]
assayed, scored = np.arange(0, 40, 2), np.arange(1, 40, 2)

# %%
# **Only the new spectra.** The report gives the mean protein with the offset between the
# instruments kept and removed. The spectra alone cannot prove which is right, so it asks you.
model = SDLKRegressor().fit(X_source, y_source, X_target=X_target)
print(model.report())
ReportDisplay.from_estimator(model)

# %%
# **Paired standards.** If both instruments scanned some of the same samples, chemotools can map the
# new spectra onto the old instrument. Whatever offset is left is then the corn's own.
standards = DirectStandardization().fit(second[:40:2], X_source=first[:40:2])
mapped = standards.transform(X_target)
paired = SDLKRegressor(remove_offset=False).fit(X_source, y_source, X_target=mapped)

# %%
# **A few assays.** The regressor's own intervals carry no guarantee. MAPIE makes ones that do, from
# target samples that were drawn at random, and that the fit had no labels for.
conformal = SplitConformalRegressor(model, confidence_level=0.9, prefit=True)
conformal.conformalize(X_target[assayed], y_target[assayed])
mean, bounds = conformal.predict_interval(X_target[scored])
(low, high), truth = bounds[:, :, 0].T, y_target[scored]
print(f"MAPIE's 90% intervals hold {np.mean((low <= truth) & (truth <= high)):.0%} of the assays.")

_, ax = plt.subplots(layout="constrained")
ax.axline((8.5, 8.5), slope=1, color="black", lw=0.8)
ax.errorbar(truth, mean, [mean - low, high - mean], fmt="o", lw=0.8, label="no standards")
ax.plot(truth, with_standards := paired.predict(mapped[scored]), "x", label="20 paired standards")
ridge = RidgeCV(np.logspace(-8, 0, 17)).fit(X_source, y_source).predict(X_target[scored])
for name, predicted in (
    ("Ridge, unadapted", ridge),
    ("No standards", mean),
    ("Paired standards", with_standards),
):
    print(f"{name}: RMSE {np.sqrt(np.mean((predicted - truth) ** 2)):.2f}")
ax.set(xlabel="assayed protein", ylabel="predicted protein")
ax.legend()
plt.show()
