"""Adapt a model from clean digits to smeared, unevenly lit ones. Needs no download."""

import numpy as np
from scipy import ndimage
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

from sdlk import SDLKTCA, SDLKClassifier, make_adaptation_pipeline


def shifted_digits() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Split scikit-learn's digits in two, and spoil one half as a poor scanner would."""
    X, y = load_digits(return_X_y=True)
    X_source, X_target, y_source, y_target = train_test_split(X, y, test_size=0.5, random_state=0)
    smeared = ndimage.uniform_filter1d(X_target.reshape(-1, 8, 8), 2, axis=2)
    glare = np.linspace(0, 12, 8)
    return X_source, y_source, (smeared + glare).reshape(-1, 64), y_target


def main() -> None:
    X_source, y_source, X_target, y_target = shifted_digits()

    before = KNeighborsClassifier().fit(X_source, y_source)
    after = make_adaptation_pipeline(SDLKTCA(), KNeighborsClassifier())
    after.fit(X_source, y_source, X_target=X_target)
    print("Accuracy on the target")
    print(f"  Nearest neighbours alone:  {before.score(X_target, y_target):.1%}")
    print(f"  With SDLKTCA ahead:        {after.score(X_target, y_target):.1%}")

    model = SDLKClassifier().fit(X_source, y_source, X_target=X_target)
    print(f"  The ready SDLKClassifier:  {model.score(X_target, y_target):.1%}")
    print(
        "\nIts report needs no target labels, and opens with:", *model.report().verdict, sep="\n  "
    )

    checked = np.full(len(y_target), np.nan)
    checked[:30] = y_target[:30]  # The split has shuffled the rows.
    _, low, high = model.estimate_scores(X_target, checked)["accuracy"]
    print(f"\nWith 30 labels, it puts its accuracy at {low:.0%} to {high:.0%}.")


if __name__ == "__main__":
    main()
