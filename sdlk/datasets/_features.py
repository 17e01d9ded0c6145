"""Benchmarks that come as feature rows."""

import numpy as np
from scipy import sparse
from scipy.io import loadmat
from sklearn.preprocessing import normalize, scale

from .._typing import Array, Matrix
from .._utils.parameters import check_choice
from ._files import Folder, locate

_OFFICE_CALTECH = {"amazon": "amazon", "caltech": "Caltech10", "dslr": "dslr", "webcam": "webcam"}
_OFFICE_CALTECH_CLASSES = (
    "back_pack", "bike", "calculator", "headphones", "keyboard",
    "laptop_computer", "monitor", "mouse", "mug", "projector",
)  # fmt: skip
_REUTERS = {
    "orgs-people": "org_vs_people_1.mat",
    "orgs-places": "org_vs_place_1.mat",
    "people-places": "people_vs_place_1.mat",
}


def fetch_office_caltech(
    domain: str, *, standardize: bool = True, data_home: Folder | None = None
) -> tuple[Array, Array]:
    """Load one domain of Office+Caltech as SURF histograms (Gong et al., 2012).

    Parameters
    ----------
    domain : {"amazon", "caltech", "dslr", "webcam"}
        The domain.
    standardize : bool, default=True
        Divide each row by its sum, then standardise each feature within the domain, as is
        usual. ``False`` gives the counts.
    data_home : path or None, default=None
        The cache. ``None`` is ``sdlk`` in the user's cache folder.

    Returns
    -------
    X : ndarray of shape (n_samples, 800)
        The features.
    y : ndarray of str, of shape (n_samples,)
        The names of the ten classes.
    """
    check_choice("domain", domain, _OFFICE_CALTECH)
    name = f"{_OFFICE_CALTECH[domain]}_SURF_L10.mat"
    contents = loadmat(locate("office_caltech_surf", name, data_home))
    X = contents["fts"].astype(np.float64)
    y = np.array(_OFFICE_CALTECH_CLASSES)[contents["labels"].ravel().astype(int) - 1]
    return scale(normalize(X, "l1")) if standardize else X, y


def fetch_reuters(
    task: str, *, data_home: Folder | None = None
) -> tuple[Matrix, Array, Matrix, Array]:
    """Load a two-class task of Reuters-21578, whose domains hold different subtopics.

    Parameters
    ----------
    task : {"orgs-people", "orgs-places", "people-places"}
        The two topics.
    data_home : path or None, default=None
        The cache. ``None`` is ``sdlk`` in the user's cache folder.

    Returns
    -------
    X_source, y_source, X_target, y_target : tuple
        Sparse rows of word features, and labels of -1 and +1.
    """
    check_choice("task", task, _REUTERS)
    contents = loadmat(locate("reuters", _REUTERS[task], data_home))
    X_source, X_target = (sparse.csr_array(contents[key].T, dtype=float) for key in ("Xs", "Xt"))
    y_source, y_target = (contents[key].toarray().ravel().astype(int) for key in ("Ys", "Yt"))
    return X_source, y_source, X_target, y_target
