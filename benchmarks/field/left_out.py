"""Each set's constants, as fitted without that set, so that no printed figure flatters them."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest import mock

from recipes import RECIPES

from sdlk._ensemble.weights import CONSTANTS_FILE, Constants, load_constants

from .fitting import MODELS, family_of, fit_constants, make_examples
from .protocol import Case
from .recordings import Recording

LEFT_OUT_FILE = Path(__file__).with_name("left_out.json")
_KINDS = {"classes": "classes", "regression": "numbers"}
_DOWNLOADED_PAPERS = "SURF", "digits", "Reuters"


def constants_for(case: Case, kind: str | None = None) -> Constants:
    """A set that the fit never saw gets the constants that sdlk ships."""
    kind = kind or _KINDS[case.kind]
    found = _read_left_out().get(f"{kind}, {family_of(case.set)}")
    return load_constants(kind) if found is None else Constants(**found)


@contextmanager
def left_out(case: Case) -> Iterator[None]:
    """Make the predictors fit with the constants that never saw this case's set."""
    with mock.patch("sdlk._ensemble.ensemble.load_constants", partial(constants_for, case)):
        yield


def can_be_rebuilt(case: Case) -> bool:
    """The constants are fitted only on sets that anyone can download. The others test them."""
    return case.set in RECIPES or case.set in _DOWNLOADED_PAPERS


def refit(recordings: Mapping[Case, Recording], teachers: Mapping[Case, Recording]) -> None:
    """Write sdlk's constants, and those with each family of sets left out."""
    shipped, lines = json.loads(CONSTANTS_FILE.read_text(encoding="utf-8")), _read_left_out()
    by_kind = {
        key: {case: recording for case, recording in recordings.items() if case.kind == kind}
        for kind, key in _KINDS.items()
    }
    for key, of_kind in (by_kind | {"teacher": teachers}).items():
        examples = make_examples({c: each for c, each in of_kind.items() if can_be_rebuilt(c)})
        if len(families := sorted({each.family for each in examples})) < 2:
            continue
        shipped[key] = asdict(fit_constants(examples, MODELS[key]))
        lines = {name: line for name, line in lines.items() if not name.startswith(key)}
        for family in families:
            others = [each for each in examples if each.family != family]
            lines[f"{key}, {family}"] = asdict(fit_constants(others, MODELS[key]))
    CONSTANTS_FILE.write_text(json.dumps(shipped, indent=1) + "\n", encoding="utf-8")
    rows = (f"{json.dumps(name)}: {json.dumps(line)}" for name, line in sorted(lines.items()))
    LEFT_OUT_FILE.write_text("{\n" + ",\n".join(rows) + "\n}\n", encoding="utf-8")
    load_constants.cache_clear()
    _read_left_out.cache_clear()


@cache
def _read_left_out() -> dict[str, Any]:
    return json.loads(LEFT_OUT_FILE.read_text(encoding="utf-8"))
