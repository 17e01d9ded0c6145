"""Keep the lists of categories that frames carry in step with their rows."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw


def with_shared_categories(frames: Sequence[Any]) -> list[Any]:
    """Extend the first frame's lists by the others' values, so that joined columns keep them."""
    frames = list(frames)
    for name, known in _listed_categories(frames[0]).items():
        for frame in frames[1:]:
            known = list(dict.fromkeys([*known, *_used(frame, name)]))
        frames = [_with_categories(frame, name, known, frames[0]) for frame in frames]
    return frames


def without_unused_categories(X: Any) -> Any:
    """Rows that were cut from a larger frame still list all of its values."""
    for name, known in _listed_categories(X).items():
        used = set(_used(X, name))
        X = _with_categories(X, name, [each for each in known if each in used], X)
    return X


def _listed_categories(X: Any) -> dict[Any, list[Any]]:
    if nw.dependencies.is_pandas_dataframe(X):
        dtypes = X.dtypes.items()
    else:
        dtypes = X.schema.items() if nw.dependencies.is_polars_dataframe(X) else ()
    # Of polars's types, an Enum has a list, and a Categorical a handle that is no sequence.
    lists: dict[Any, Any] = {name: getattr(dtype, "categories", None) for name, dtype in dtypes}
    return {name: list(each) for name, each in lists.items() if hasattr(each, "to_list")}


def _used(X: Any, name: Any) -> list[Any]:
    return (
        nw.from_native(X[name], series_only=True).drop_nulls().unique(maintain_order=True).to_list()
    )


def _with_categories(X: Any, name: Any, categories: list[Any], like: Any) -> Any:
    library = nw.get_native_namespace(nw.from_native(X[name], series_only=True))
    if nw.dependencies.is_polars_dataframe(X):
        return X.with_columns(X[name].cast(library.String).cast(library.Enum(categories)))
    X = X.copy(deep=False)
    # astype would keep an unordered column's own order of the same categories.
    X[name] = library.Categorical(X[name].astype(object), categories, like[name].dtype.ordered)
    return X
