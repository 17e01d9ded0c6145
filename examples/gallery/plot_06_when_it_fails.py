"""
When adaptation fails
=====================

Two scanners spoil the same digits. One adds a glare, which adaptation can undo. The other mirrors
each picture, so that a 2 looks like a 5. With no target labels, how would you know which you have?
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

from sdlk import SDLKClassifier
from sdlk.plot import ReportDisplay

X, y = load_digits(return_X_y=True)
X_source, y_source, clean, y_target = X[::2], y[::2], X[1::2], y[1::2]
targets = {
    "Glare": clean + np.tile(np.linspace(0, 8, 8), 8),
    "Mirrored": clean.reshape(-1, 8, 8)[:, :, ::-1].reshape(-1, 64),
}

figure = plt.figure(figsize=(12, 7.5), layout="constrained")
for (name, X_target), row in zip(targets.items(), figure.subfigures(2), strict=True):
    model = SDLKClassifier().fit(X_source, y_source, X_target=X_target)
    report, accuracy = model.report(), model.score(X_target, y_target)
    low, high = report.accuracy_interval
    print(f"{name}: members agree on {report.agreement:.0%}; expected {low:.0%} to {high:.0%}")
    ReportDisplay(report).plot(axes=row.subplots(1, 3))
    row.suptitle(f"{name}: the true accuracy is {accuracy:.0%}", fontweight="bold")
plt.show()

# %%
# On the mirrored digits the members disagree more, and the expected accuracy is lower.
# But most of its interval is far above the truth: classes that have changed places look as tidy as
# classes that have not. Take any sign of doubt as a reason to label a few rows, and no lack of one
# as proof.
print(report)
