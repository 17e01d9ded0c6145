"""Released names and signatures stay. Run this file to print the lines for interface.txt."""

import importlib
import inspect
from pathlib import Path

import pytest

import sdlk

MODULES = ["sdlk", "sdlk.datasets", "sdlk.metrics", "sdlk.plot", "sdlk.deep"]
NOT_BUILT_BY_USERS = Warning, sdlk.Report, sdlk.RegressionReport


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def describe(module_name):
    module = importlib.import_module(module_name)
    for name in sorted(module.__all__):
        if isinstance(item := getattr(module, name), type) and issubclass(item, NOT_BUILT_BY_USERS):
            yield f"{module_name}:{name}"
        # Its arguments are scikit-learn's, and follow its version.
        elif item is sdlk.AdaptationPipeline:
            yield f"{module_name}:{name}"
            continue
        elif callable(item):
            yield f"{module_name}:{name}{signature(item)}"
        for method_name, method in (
            inspect.getmembers(item, callable) if inspect.isclass(item) else ()
        ):
            ours = (getattr(method, "__module__", None) or "").startswith("sdlk")
            if ours and (method_name == "__call__" or not method_name.startswith("_")):
                yield f"{module_name}:{name}.{method_name}{signature(method)}"


@pytest.mark.torch
@pytest.mark.parametrize("module_name", MODULES)
def test_interface_is_the_recorded_one(module_name):
    if module_name == "sdlk.deep":
        pytest.importorskip("torch")
    lines = Path(__file__).with_name("interface.txt").read_text().splitlines()
    assert list(describe(module_name)) == [
        line for line in lines if line.startswith(f"{module_name}:")
    ]


def test_no_other_module_is_public():
    names = {path.stem for path in Path(sdlk.__file__).parent.iterdir() if path.name[0].isalpha()}
    assert names == {"datasets", "deep", "metrics", "plot", "py"}


if __name__ == "__main__":
    print("\n".join(line for name in MODULES for line in describe(name)))
