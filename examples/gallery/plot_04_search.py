"""
A pipeline, and a search over mu and eta
========================================

Objects were labelled in Caltech's photographs, and must be recognised in a DSLR camera's. One step
in the pipeline adapts the features. How can its settings be chosen with no labels to test them on?
"""

from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from sdlk import SDLKTCA, make_adaptation_pipeline, make_agreement_scorer
from sdlk.datasets import fetch_office_caltech
from sdlk.plot import SearchDisplay

(X_source, y_source), (X_target, y_target) = map(fetch_office_caltech, ("caltech", "dslr"))
nearest = KNeighborsClassifier(1, metric="cosine")

plain = make_pipeline(Normalizer(), nearest).fit(X_source, y_source)
print(f"No adaptation: {plain.score(X_target, y_target):.1%}")
pipe = make_adaptation_pipeline(Normalizer(), SDLKTCA(), nearest)
pipe.fit(X_source, y_source, X_target=X_target)
print(f"The defaults:  {pipe.score(X_target, y_target):.1%}")

# %%
# Each setting is scored by how well the pipeline's predictions agree with the step's teacher.
# ``memory`` keeps the work that the settings share.
grid = {"sdlktca__mu": [3e1, 3e3, 3e5], "sdlktca__eta": [0.1, 0.5, 2.0]}
with TemporaryDirectory() as folder:
    pipe.set_params(sdlktca__memory=folder)
    search = GridSearchCV(pipe, grid, scoring=make_agreement_scorer(X_target), cv=2)
    search.fit(X_source, y_source, X_target=X_target)
print(f"The search:    {search.best_estimator_.score(X_target, y_target):.1%}")
print(search.best_params_)

# %%
# This score is only a stand-in for the target's accuracy, and its choice can lose to the defaults.
display = SearchDisplay.from_search(search, "sdlktca__mu", "sdlktca__eta")
display.ax_.set_title("Agreement with the teacher")
plt.show()
