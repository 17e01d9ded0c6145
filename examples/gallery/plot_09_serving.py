"""
Serving, with distil and ONNX
=============================

A model of gases has been adapted to sensors that have aged. It must now run beside them, on a
device that has no Python, and that may not hold the training rows.
"""

# %%
# ``distil`` teaches the adapted model's predictions to a plain one, on target rows alone.
import pickle

import matplotlib.pyplot as plt
import numpy as np
from onnxruntime import InferenceSession
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sdlk import SDLKClassifier, distil
from sdlk.datasets import fetch_gas_sensors

(X_source, y_source), (X, y) = fetch_gas_sensors(1), fetch_gas_sensors(2)
X_target, X_later, y_later = X[::2], X[1::2].astype(np.float32), y[1::2]

plain = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)).fit(X_source, y_source)
model = SDLKClassifier().fit(X_source, y_source, X_target=X_target)
student = distil(model, plain, X_target)

# %%
# The student is scikit-learn's own, so skl2onnx converts it. All are scored on rows that none saw.
exported = to_onnx(student, X_later[:1], options={"zipmap": False}).SerializeToString()
session = InferenceSession(exported, providers=["CPUExecutionProvider"])
predicted = session.run(None, {"X": X_later})[0]
print(
    f"ONNX gives the student's prediction on {np.mean(predicted == student.predict(X_later)):.0%}."
)

names = "unadapted", "adapted", "distilled, in ONNX"
accuracies = [each.score(X_later, y_later) for each in (plain, model)] + [
    np.mean(predicted == y_later)
]
sizes = [len(each) / 1000 for each in (pickle.dumps(plain), pickle.dumps(model), exported)]
_, (left, right) = plt.subplots(1, 2, figsize=(10, 3), sharey=True, layout="constrained")
left.bar_label(left.barh(names, accuracies), fmt="{:.0%}")
left.set(xlabel="accuracy", xlim=(0, 1))
right.bar_label(right.barh(names, sizes), fmt="{:,.0f}")
right.set(xlabel="stored size (kB)", xscale="log", xlim=(1, 1e5))
plt.show()
