"""From folders of pictures to predictions, through a pretrained model's features.

The first folder is the source, with a folder for each class in it. Each other one is a target, and
may be flat. Its classes' folders, if it has any, serve only to score the predictions. For the
Office-31 table, pass its three domains and --every-pair.
"""

import argparse
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
from common.report import write_csv
from common.runner import check_writable, plain_errors

from sdlk import Embedder, SDLKClassifier, make_adaptation_pipeline
from sdlk.datasets import list_image_folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("targets", type=Path, nargs="+")
    parser.add_argument("--every-pair", action="store_true", help="make each folder the source")
    parser.add_argument("--model", default="facebook/dinov2-small", help="default: %(default)s")
    parser.add_argument("--output", type=Path, default=Path("results/pictures"), metavar="DIR")
    options = parser.parse_args()
    check_writable(options.output)
    pairs = [(options.source, target) for target in options.targets]
    if options.every_pair:
        pairs = list(permutations([options.source, *options.targets], 2))

    embedder = Embedder(options.model, memory=options.output / "features")
    pipe = make_adaptation_pipeline(embedder, SDLKClassifier())
    tables, accuracies = [], []
    for source, target in pairs:
        with plain_errors():
            (paths, y), (new_paths, truth) = map(list_image_folder, (source, target))
            if y is None:
                raise ValueError(f"{source} needs a folder for each class.")
            predicted = pipe.fit(paths, y, X_target=new_paths).predict(new_paths)
        columns = {
            "source": str(source),
            "picture": list(map(str, new_paths)),
            "prediction": predicted,
        }
        tables.append(pd.DataFrame(columns))
        print(f"{source.name} to {target.name}: {' '.join(pipe.report().verdict[1:])}")
        if truth is not None:
            accuracies.append(100 * np.mean(predicted == truth))
            print(f"  {accuracies[-1]:.1f}% are right.")
    write_csv(pd.concat(tables), options.output / "predictions.csv")
    if len(accuracies) > 1:
        print(f"Mean accuracy: {np.mean(accuracies):.1f}%")


if __name__ == "__main__":
    main()
