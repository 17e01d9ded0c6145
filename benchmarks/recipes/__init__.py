"""Build the field sets from their raw files. Each field has a file of recipes."""

import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from tqdm.auto import tqdm

from . import (
    biology,
    business,
    computing,
    energy,
    environment,
    medicine,
    people,
    pictures,
    society,
    spectra,
    text,
)

_FIELDS = biology, business, computing, energy, environment, medicine, people, pictures, society
RECIPES = {each.__name__: each for field in (*_FIELDS, spectra, text) for each in field.RECIPES}
_COLUMNS = ["set", "kind", "prepare", "source", "target", "group"]


def build_sets(folder: Path, names: Sequence[str] | None) -> list[str]:
    """Add the sets that the folder lacks, and give those of ``names`` that it then has."""
    if unknown := sorted(set(names or ()) - set(RECIPES)):
        raise ValueError(f"There is no recipe for {unknown}. There are {sorted(RECIPES)}.")
    folder.mkdir(parents=True, exist_ok=True)
    path, names = folder / "tasks.csv", list(dict.fromkeys(names or RECIPES))
    tasks = pd.read_csv(path, dtype=str).to_numpy().tolist() if path.exists() else []
    tasks = [task for task in tasks if (folder / f"{task[0]}.npz").exists()]
    for name in tqdm(
        [name for name in names if name not in {t[0] for t in tasks}], "Building sets"
    ):
        try:
            tasks += RECIPES[name]().save(folder, name)
        except (OSError, ValueError, ImportError) as error:
            tqdm.write(f"Skipped the set {name}: {error}", sys.stderr)
        # A set counts as built once it is listed, so an interrupted one is built again.
        pd.DataFrame(tasks, columns=_COLUMNS).to_csv(path, index=False)
    if not (built := [name for name in names if name in {task[0] for task in tasks}]):
        raise OSError("No set could be built. Check the connection, or pass --data.")
    return built
