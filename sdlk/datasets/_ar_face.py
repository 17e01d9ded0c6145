"""The cropped AR Face set, from the user's own copy."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .._data.pictures import read_image
from .._typing import Array
from .._utils.parameters import check_choice
from .._utils.warn import warn
from ._files import Folder
from ._images import find_pictures

_CONDITIONS = [f"{session}.{letter}" for session in (1, 2) for letter in "abcdefghijklm"]
_NAME = re.compile(r"([MW]-\d{3})-(\d{2})")
_PEOPLE = 100
_WIDTH = 43
_HEIGHT = 60


def load_ar_face(
    folder: Folder, *, conditions: Sequence[str] | None = None
) -> tuple[Array, Array, Array]:
    """Load the cropped AR Face set (Martinez and Benavente, 1998).

    Its makers give it out for academic use, on application, so it is never downloaded.

    Parameters
    ----------
    folder : path
        Holds ``M-001-01.bmp`` to ``W-050-26.bmp`` at any depth, in any letter case and common
        picture format. Other files are skipped.
    conditions : sequence of str or None, default=None
        Those of ``"1.a"`` to ``"1.m"`` and ``"2.a"`` to ``"2.m"`` to load. ``None`` is all 26.

    Returns
    -------
    X : ndarray of shape (n_samples, 2580)
        Grey values from 0 to 255 of 60 rows by 43 columns, by condition and then by person.
    person : ndarray of str, of shape (n_samples,)
        Such as ``"M-001"``.
    condition : ndarray of str, of shape (n_samples,)
        Such as ``"1.a"``.
    """
    conditions = _CONDITIONS if conditions is None else list(conditions)
    for condition in conditions:
        check_choice("Each of conditions", condition, _CONDITIONS)
    folder = Path(folder).expanduser()
    files: dict[tuple[str, int], list[Path]] = defaultdict(list)
    for path in find_pictures(folder):
        if match := _NAME.fullmatch(path.stem.upper()):
            files[match[1], int(match[2])].append(path)
    people = sorted({person for person, _ in files})
    if not people:
        raise ValueError(f"{folder} holds no picture that is named like M-001-01.bmp.")
    wanted = [(person, _CONDITIONS.index(name) + 1) for name in conditions for person in people]
    _refuse_missing_or_doubled({key: files[key] for key in wanted}, folder)
    if len(people) != _PEOPLE:
        expected = {f"{sex}-{number:03}" for sex in "MW" for number in range(1, 51)}
        warn(
            f"{folder} holds {len(people)} people, and the cropped set has {_PEOPLE}. "
            f"Absent: {', '.join(sorted(expected - set(people))) or 'none'}.",
        )
    faces = [read_image(folder / files[key][0], "L").resize((_WIDTH, _HEIGHT)) for key in wanted]
    X = np.array([np.asarray(face).ravel() for face in faces], dtype=np.float64)
    return X, np.tile(people, len(conditions)), np.repeat(conditions, len(people))


def _refuse_missing_or_doubled(files: dict[tuple[str, int], list[Path]], folder: Path) -> None:
    missing = [f"{person}-{number:02}" for (person, number), paths in files.items() if not paths]
    doubled = [" and ".join(map(str, paths)) for paths in files.values() if len(paths) > 1]
    if missing or doubled:
        raise ValueError(
            f"{folder} must hold each picture once.\nMissing: {', '.join(missing) or 'none'}."
            f"\nDoubled: {'; '.join(doubled) or 'none'}."
        )
