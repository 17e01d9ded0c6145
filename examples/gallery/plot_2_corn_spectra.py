"""
Corn spectra across instruments
===============================

The protein in corn was calibrated on one near-infrared spectrometer. A second one gives slightly
different spectra, and the calibration is useless on it. No sample has been assayed for the second.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import RidgeCV

from sdlk import SDLKRegressor
from sdlk.datasets import fetch_corn

(first, properties), (second, _) = fetch_corn("m5"), fetch_corn("mp6")
protein = properties[:, 2]
# No sample is in both domains.
X_source, y_source, X_target, y_target = first[::2], protein[::2], second[1::2], protein[1::2]

plain = RidgeCV(np.logspace(-8, 0, 17)).fit(X_source, y_source).predict(X_target)
model = SDLKRegressor().fit(X_source, y_source, X_target=X_target)
mean, std = model.predict(X_target, return_std=True)

for name, predicted in (("Ridge", plain), ("SDLKRegressor", mean)):
    print(f"{name}: RMSE {np.sqrt(np.mean((predicted - y_target) ** 2)):.2f}")
print(f"The 90% intervals hold {np.mean(np.abs(mean - y_target) < 1.645 * std):.0%} of the assays.")

# %%
# The gap between the instruments is far larger than any change in the corn could make, so the
# regressor removes it. That is right here, where both saw the same kind of corn. Had the corn
# changed too, only a few assays, passed as ``y_target``, could tell by how much.
_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for X, colour, name in ((X_source, "C0", "source"), (X_target, "C1", "target")):
    left.plot(np.arange(1100, 2500, 2), X.T, colour, lw=0.4)[0].set_label(name)
left.set(xlabel="wavelength (nm)", ylabel="absorbance")
left.legend()
right.axline((8.5, 8.5), slope=1, color="black", lw=0.8)
right.plot(y_target, plain, "x", color="grey", label="ridge")
right.errorbar(
    y_target, mean, 1.645 * std, fmt="o", ms=4, lw=0.8, label="SDLKRegressor, 90% interval"
)
right.set(xlabel="assayed protein", ylabel="predicted protein")
right.legend()
plt.show()
