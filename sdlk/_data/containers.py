"""Tell, count, take and join the rows of any container: array, frame, list, Dask or torch."""

import sys
from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from .._typing import Array, Input

# The tasks of Dask's disk and peer-to-peer shuffles. Its task shuffle keeps one order.
_SHUFFLES = {"diskshuffle", "zpartd", "shuffle-barrier", "hashjoinp2p", "hash-join-transfer"}


def is_pandas(X: Input) -> bool:
    return nw.dependencies.is_pandas_like_dataframe(X) or nw.dependencies.is_pandas_like_series(X)


def is_dask_table(X: Input) -> bool:
    module = sys.modules.get("dask.dataframe")
    return module is not None and isinstance(X, module.DataFrame | module.Series)


def is_dask(X: Input) -> bool:
    module = sys.modules.get("dask.array")
    return module is not None and isinstance(X, module.Array)


def is_anndata(X: Input) -> bool:
    module = sys.modules.get("anndata")
    return module is not None and isinstance(X, module.AnnData)


def matrix_of(X: Input) -> Input:
    """Return an AnnData's matrix, and anything else as it is."""
    if not is_anndata(X):
        return X
    if X.X is None:
        raise ValueError("This AnnData has no X. Pass the layer that holds the values.")
    return X.to_memory().X if X.isbacked else X.X


def is_lazy(X: Input) -> bool:
    return is_dask(X) or is_dask_table(X)


def in_memory(values: Any, name: str = "An argument") -> Any:
    """Compute a Dask array or series, which keeps its mask."""
    refuse_shuffled(values, name)
    return values.compute() if hasattr(values, "__dask_graph__") else values


def refuse_shuffled(X: Input, name: str) -> None:
    """Refuse a Dask collection whose rows come in another order each time that it is computed."""
    if not is_lazy(X):
        return
    kind_of = sys.modules["dask.utils"].key_split
    if _SHUFFLES.intersection(map(kind_of, X.__dask_graph__())):
        raise ValueError(
            f"{name} comes from a Dask shuffle, such as a merge or set_index, whose rows come in "
            "another order each time. They would get other rows' labels and predictions. Call "
            "persist() or compute() on the whole frame, and take X and y from the result."
        )


def count_rows(X: Input) -> int:
    if hasattr(X, "shape"):
        return int(in_memory(X.shape[0]))
    return len(X if hasattr(X, "__len__") else np.asarray(X))


def check_dask_shape(X: Input, name: str) -> None:
    if is_dask_table(X) and X.ndim != 2:
        raise ValueError(f"{name} is a Dask series. Pass a frame, as its to_frame() gives.")
    if is_dask(X) and (X.ndim != 2 or np.isnan(X.shape).any()):
        raise ValueError(
            f"{name} must be a 2-D Dask array of known shape, got {X.shape}. "
            "Its compute_chunk_sizes() finds unknown sizes."
        )


def take_rows(X: Input, rows: Array) -> Any:
    """Take rows of any container, and keep its kind."""
    if is_dask_table(X):
        # A Dask frame has no positions, so each partition is told which of its rows are wanted.
        ends = np.cumsum([0, *X.map_partitions(len).compute()])
        return X.map_partitions(
            _take_from_partition,
            np.asarray(rows),
            ends,
            meta=X.dtypes.to_dict() if X.ndim == 2 else (X.name, X.dtype),
        )
    if is_pandas(X):
        return X.iloc[rows]
    if nw.dependencies.is_pyarrow_table(X):
        # Arrow cannot take rows of a string view, which polars makes.
        arrow = sys.modules["pyarrow"]
        fields = [
            f.with_type(arrow.string()) if str(f.type) == "string_view" else f for f in X.schema
        ]
        return X.cast(arrow.schema(fields, X.schema.metadata)).take(rows)
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    if (data := sys.modules.get("torch.utils.data")) and isinstance(X, data.Dataset):
        return data.Subset(X, rows.tolist())
    return (X.tocsr() if sparse.issparse(X) else X)[np.asarray(rows)]


def _take_from_partition(part: Any, rows: Array, ends: Array, partition_info: Any = None) -> Any:
    start, stop = ends[partition_info["number"] :][:2]
    return part.iloc[rows[(start <= rows) & (rows < stop)] - start]


def join_rows(parts: Sequence[Any]) -> Any:
    """Stack containers of rows, and keep their kind."""
    parts = list(map(matrix_of, parts))
    first = parts[0]
    if any(map(is_dask_table, parts)):
        return sys.modules["dask.dataframe"].concat(list(parts))
    parts = with_shared_categories(parts)
    if all(map(is_pandas, parts)):
        return nw.get_native_namespace(first).concat(parts, ignore_index=True)
    if all(map(nw.dependencies.is_pyarrow_table, parts)):
        return sys.modules["pyarrow"].concat_tables(parts, promote_options="permissive")
    if all(map(nw.dependencies.is_polars_dataframe, parts)):
        return sys.modules["polars"].concat(parts, how="vertical_relaxed")
    if any(sparse.issparse(part) for part in parts):
        return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
    if isinstance(first, list | tuple):
        return [row for part in parts for row in part]
    if (data := sys.modules.get("torch.utils.data")) and isinstance(first, data.Dataset):
        return data.ConcatDataset(parts)
    return np.concatenate(parts)


def with_shared_categories(frames: Sequence[Any]) -> list[Any]:
    """Extend the first frame's lists by the others' values, so that joined columns keep them."""
    frames = list(frames)
    for name, known in _listed_categories(frames[0]).items():
        for frame in frames[1:]:
            known = list(dict.fromkeys([*known, *_used(frame, name)]))
        frames = [_with_categories(frame, name, known, frames[0]) for frame in frames]
    return frames


def without_unused_categories(X: Input) -> Any:
    """Rows that were cut from a larger frame still list all of its values."""
    for name, known in _listed_categories(X).items():
        used = set(_used(X, name))
        X = _with_categories(X, name, [each for each in known if each in used], X)
    return X


def _listed_categories(X: Input) -> dict[Any, list[Any]]:
    if nw.dependencies.is_pandas_dataframe(X):
        dtypes = X.dtypes.items()
    else:
        dtypes = X.schema.items() if nw.dependencies.is_polars_dataframe(X) else ()
    # Of polars's types, an Enum has a list, and a Categorical a handle that is no sequence.
    lists: dict[Any, Any] = {name: getattr(dtype, "categories", None) for name, dtype in dtypes}
    return {name: list(each) for name, each in lists.items() if hasattr(each, "to_list")}


def _used(X: Input, name: Any) -> list[Any]:
    return (
        nw.from_native(X[name], series_only=True).drop_nulls().unique(maintain_order=True).to_list()
    )


def _with_categories(X: Input, name: Any, categories: list[Any], like: Any) -> Any:
    library = nw.get_native_namespace(nw.from_native(X[name], series_only=True))
    if nw.dependencies.is_polars_dataframe(X):
        return X.with_columns(X[name].cast(library.String).cast(library.Enum(categories)))
    X = X.copy(deep=False)
    # astype would keep an unordered column's own order of the same categories.
    X[name] = library.Categorical(X[name].astype(object), categories, like[name].dtype.ordered)
    return X
