"""
Heart disease across hospitals
==============================

A model of heart disease was trained in Cleveland, and is to be used in Switzerland. Far more of
the patients there are ill, and cholesterol was never recorded. Can the model be trusted?
"""

# %%
# The table has categories and missing values, so an ordinary preparation comes first.
import matplotlib.pyplot as plt
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sdlk import SDLKClassifier, cross_validate_domains, make_adaptation_pipeline
from sdlk.datasets import fetch_heart_disease
from sdlk.plot import ReportDisplay

X, ill, hospital = fetch_heart_disease(as_frame=True)
# Three of the hospitals seldom made these two tests.
X, y = X.drop(columns=["vessels", "thallium"]), pd.Series(ill).map({0: "healthy", 1: "ill"})
source, target = hospital == "cleveland", hospital == "switzerland"

numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
categories = make_pipeline(
    SimpleImputer(strategy="most_frequent"),
    OneHotEncoder(handle_unknown="ignore", sparse_output=False),
)
prepare = make_column_transformer(
    (numbers, make_column_selector(dtype_include="number")),
    (categories, make_column_selector(dtype_include="category")),
    verbose_feature_names_out=False,
).set_output(transform="pandas")

plain = make_pipeline(prepare, LogisticRegression()).fit(X[source], y[source])
print(f"Logistic regression: {plain.score(X[target], y[target]):.0%}")
model = make_adaptation_pipeline(prepare, SDLKClassifier())
model.fit(X[source], y[source], X_target=X[target])
print(f"SDLKClassifier:      {model.score(X[target], y[target]):.0%}")

# %%
# Those scores used the Swiss labels, which you would not have. The report needs none. In truth
# 93% of these patients are ill: the estimate moves the right way, but not far enough.
print(model[-1].report())
ReportDisplay.from_estimator(model)

# %%
# With several labelled hospitals, each can play the target in turn. That shows whether adaptation
# helps on this kind of data.
scores = pd.DataFrame(cross_validate_domains(model, X, y, groups=hospital, verbose=0))
print(scores.round(2))
scores.plot.bar(
    x="group",
    y=["unadapted", "adapted"],
    rot=0,
    xlabel="held-out hospital",
    ylabel="accuracy",
    ylim=(0, 1),
)
plt.show()
