"""Small real shifts from medicine and chemistry."""

from typing import Any

import numpy as np
from scipy.io import loadmat

from .._typing import Array
from .._utils.parameters import check_choice, check_flag
from ._files import Folder, locate, read_prepared

_HOSPITALS = {
    "cleveland": "processed.cleveland.data",
    "hungary": "processed.hungarian.data.original",
    "switzerland": "processed.switzerland.data",
    "va": "processed.va.data",
}
_HEART_COLUMNS = (
    "age", "sex", "chest_pain", "blood_pressure", "cholesterol", "high_blood_sugar", "resting_ecg",
    "max_heart_rate", "exercise_angina", "st_depression", "st_slope", "vessels", "thallium",
)  # fmt: skip
_HEART_CATEGORIES = {
    "sex": {0: "female", 1: "male"},
    "chest_pain": {1: "typical", 2: "atypical", 3: "non-anginal", 4: "none"},
    "resting_ecg": {0: "normal", 1: "ST-T abnormality", 2: "hypertrophy"},
    "st_slope": {1: "up", 2: "flat", 3: "down"},
    "thallium": {3: "normal", 6: "fixed defect", 7: "reversible defect"},
}
_INSTRUMENTS = ("m5", "mp5", "mp6")
_GAS_BATCHES = (1, 2, 3, 4, 5, 6, 8, 9)


def fetch_heart_disease(
    *, as_frame: bool = False, data_home: Folder | None = None
) -> tuple[Any, Array, Array]:
    """Load 920 patients of four hospitals (Janosi, Steinbrunn, Pfisterer and Detrano; UCI).

    Parameters
    ----------
    as_frame : bool, default=False
        Give a pandas frame, with named columns and categories, in place of their codes.
    data_home : path or None, default=None
        The cache. ``None`` is ``sdlk`` in the user's cache folder.

    Returns
    -------
    X : ndarray or DataFrame of shape (920, 13)
        NaN where a value is missing, which a cholesterol or blood pressure of 0 also means.
    y : ndarray of shape (920,)
        1 for heart disease, and 0 for none.
    hospital : ndarray of str, of shape (920,)
        ``"cleveland"``, ``"hungary"``, ``"switzerland"`` or ``"va"``.
    """
    check_flag("as_frame", as_frame)
    tables = [
        np.genfromtxt(
            locate("heart", name, data_home), delimiter=None if site == "hungary" else ","
        )
        for site, name in _HOSPITALS.items()
    ]
    table = np.vstack(tables)
    X = np.where(table[:, :-1] == -9, np.nan, table[:, :-1])
    y = (table[:, -1] > 0).astype(int)
    for column in map(_HEART_COLUMNS.index, ("blood_pressure", "cholesterol")):
        X[X[:, column] == 0, column] = np.nan
    # Fluoroscopy colours at most three vessels.
    vessels = _HEART_COLUMNS.index("vessels")
    X[X[:, vessels] > 3, vessels] = np.nan
    hospital = np.repeat(list(_HOSPITALS), list(map(len, tables)))
    if not as_frame:
        return X, y, hospital
    import pandas as pd

    frame = pd.DataFrame(X, columns=list(_HEART_COLUMNS))
    for name, meanings in _HEART_CATEGORIES.items():
        frame[name] = pd.Categorical(frame[name].map(meanings), list(meanings.values()))
    return frame, y, hospital


def fetch_corn(instrument: str, *, data_home: Folder | None = None) -> tuple[Array, Array]:
    """Load near-infrared spectra of 80 corn samples (Cargill; from Eigenvector Research).

    Parameters
    ----------
    instrument : {"m5", "mp5", "mp6"}
        The spectrometer. All three measured the same samples, in the same order.
    data_home : path or None, default=None
        The cache. ``None`` is ``sdlk`` in the user's cache folder.

    Returns
    -------
    X : ndarray of shape (80, 700)
        The spectra, from 1,100 to 2,498 nm in steps of 2.
    y : ndarray of shape (80, 4)
        Moisture, oil, protein and starch.
    """
    check_choice("instrument", instrument, _INSTRUMENTS)
    contents = loadmat(locate("corn", "corn.mat", data_home))
    X, y = (contents[key]["data"][0, 0] for key in (f"{instrument}spec", "propvals"))
    return np.ascontiguousarray(X, dtype=float), np.ascontiguousarray(y, dtype=float)


def fetch_gas_sensors(batch: int, *, data_home: Folder | None = None) -> tuple[Array, Array]:
    """Load readings of six gases by 16 sensors that drift as they age (Vergara et al., 2012; UCI).

    A ``fields/gas.npz`` in the folder that ``SDLK_DATA`` names, in the field benchmark's form, is
    read in place of the download. It may hold fewer rows.

    Parameters
    ----------
    batch : {1, 2, 3, 4, 5, 6, 8, 9}
        Which batch. They end in the months 2, 10, 13, 15, 16, 20, 23 and 30.
    data_home : path or None, default=None
        The cache. ``None`` is ``sdlk`` in the user's cache folder.

    Returns
    -------
    X : ndarray of shape (n_samples, 128)
        Eight features of each sensor's response.
    y : ndarray of str, of shape (n_samples,)
        The gas.
    """
    if batch not in _GAS_BATCHES:
        raise ValueError(f"batch must be one of {_GAS_BATCHES}, got {batch!r}.")
    if (prepared := read_prepared("gas", f"batch{batch:.0f}")) is not None:
        return prepared
    table = np.loadtxt(locate("gas", f"batch{batch:.0f}.dat", data_home), str, delimiter=",")
    # The second column is the concentration, which a sensor in use would not know.
    return table[:, 2:].astype(float), np.array(table[:, 0].tolist())
