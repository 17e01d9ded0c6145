"""
A sensor's model, month by month
================================

Sixteen sensors were taught six gases in their first two months. Then they aged for over two years.
Each new batch of readings needs a model of its own, and someone should keep an eye on it.
"""

# %%
# ``adapt`` gives a new model for each batch, and needs no source data. The report's dict is ready
# for a log, and ``impact`` is the figure to alert on. The true gases serve only to score.
import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sdlk import SDLKClassifier
from sdlk.datasets import fetch_gas_sensors

# By the month in which each batch ends.
batches = {month: fetch_gas_sensors(b) for month, b in {2: 1, 10: 2, 15: 4, 16: 5, 23: 8}.items()}
X_source, y_source = batches.pop(2)
own = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)).fit(X_source, y_source)
model = SDLKClassifier(estimator=own).fit(X_source, y_source, X_target=batches[10][0])

scores = {}
for month, (X, truth) in batches.items():
    current = model.adapt(X)
    report = current.report().to_dict()
    print(month, json.dumps({name: report[name] for name in ("shift_kind", "impact")}))
    print(current.report().to_frame().head(3).round(2), end="\n\n")
    scores[month] = {"unadapted": own.score(X, truth), "adapted": current.score(X, truth)}

# %%
# By month 23 the sensors are too far gone for the first labels, and adapting helps little. But in
# time the earlier batches get labels of their own. Give them as further sites of the source.
# Here the last batch gets all that came before it.
X, truth = batches.pop(23)
known = {2: (X_source, y_source), **batches}
X_known, y_known = map(np.concatenate, zip(*known.values(), strict=True))
sites = np.repeat(list(known), [len(y) for _, y in known.values()])
model.fit(X_known, y_known, X_target=X, sample_domain=sites)
scores[23]["unadapted, all earlier labels"] = model.estimator_.score(X, truth)
scores[23]["adapted, all earlier labels"] = model.score(X, truth)

table = pd.DataFrame(scores).T
print(table.round(2).to_string())
table.plot.bar(rot=0, xlabel="month", ylabel="accuracy", ylim=(0, 1.3))
plt.show()
