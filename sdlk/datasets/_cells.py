"""Single cells from two studies."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from .._typing import Array
from .._utils.parameters import check_choice
from ._files import Folder, locate, read_prepared

_STUDIES = "wang", "xin"


def fetch_pancreas(study: str, *, data_home: Folder | None = None) -> tuple[Array, Array]:
    """Load the gene expression of human pancreas cells (Wang et al., 2016; Xin et al., 2016).

    These are the scClassify package's example cells, with the genes and the cell types that both
    studies have. Reading the download needs ``rdata``. A ``fields/pancreas.npz`` in the folder that
    ``SDLK_DATA`` names, as the field benchmark writes it, is read in its place.

    Parameters
    ----------
    study : {"wang", "xin"}
        Which study's cells.
    data_home : path or None, default=None
        The cache. ``None`` is ``sdlk`` in the user's cache folder.

    Returns
    -------
    X : ndarray of shape (n_cells, 219)
        The genes' log expression.
    y : ndarray of str, of shape (n_cells,)
        The cell types that the study's authors gave.
    """
    check_choice("study", study, _STUDIES)
    if (prepared := read_prepared("pancreas", study)) is not None:
        return prepared
    X, y = read_pancreas(locate("pancreas", "scClassify_example.rda", data_home))[study]
    # The order of the prepared file.
    order = np.random.default_rng(0).permutation(len(y))
    return X[order], y[order]


def read_pancreas(path: Path) -> dict[str, tuple[Array, Array]]:
    import rdata

    # It warns of each R class that it leaves as plain data.
    with warnings.catch_warnings(action="ignore"):
        found = rdata.read_rda(path, default_encoding="latin1")["scClassify_example"]
    tables = [expression_frame(found[f"exprsMat_{study}_subset"]) for study in _STUDIES]
    types = [np.array(list(found[f"{study}_cellTypes"])) for study in _STUDIES]
    genes = tables[0].columns.intersection(tables[1].columns)
    shared = np.intersect1d(types[0], types[1])
    return {
        study: (table[genes].to_numpy(np.float32)[np.isin(y, shared)], y[np.isin(y, shared)])
        for study, table, y in zip(_STUDIES, tables, types, strict=True)
    }


def expression_frame(matrix: Any) -> Any:
    """Turn R's sparse matrix of genes by cells into a frame of cells by genes."""
    import pandas as pd

    values = sparse.csc_array((matrix.x, matrix.i, matrix.p), matrix.Dim).toarray()
    return pd.DataFrame(values, *matrix.Dimnames).T
