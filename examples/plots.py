"""Draw what adaptation did to the quick start's digits, and how the solver converged."""

import argparse
from pathlib import Path

from common.runner import check_writable
from quickstart import shifted_digits
from sklearn.manifold import TSNE
from sklearn.preprocessing import Normalizer

from sdlk import SDLKTCA, make_adaptation_pipeline
from sdlk.metrics import mmd_permutation_test
from sdlk.plot import ConvergenceDisplay, DomainsDisplay


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("results", "plots"), metavar="DIR")
    output = parser.parse_args().output
    check_writable(output)

    X_source, y_source, X_target, y_target = shifted_digits()
    print("Do the domains differ?", mmd_permutation_test(X_source, X_target, random_state=0))
    pipe = make_adaptation_pipeline(Normalizer(), SDLKTCA())
    pipe.fit(X_source, y_source, X_target=X_target)
    display = DomainsDisplay.from_estimator(
        pipe, X_source, y_source, X_target, y_target, reducer=TSNE(random_state=0)
    )
    display.figure_.savefig(output / "domains.png")
    ConvergenceDisplay.from_estimator(pipe).figure_.savefig(output / "convergence.png")
    print(f"Wrote domains.png and convergence.png to {output}")


if __name__ == "__main__":
    main()
