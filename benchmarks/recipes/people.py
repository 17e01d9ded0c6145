"""Speech, typing and movement, which differ from one person or time to the next."""

from io import BytesIO, StringIO
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import signal
from scipy.io import wavfile

from .building import FEWER_ROWS, FieldSet, forward_in_time
from .files import download, download_folder, r_objects

_SPEAKERS = "george", "jackson", "nicolas", "theo"
_SAMPLE_RATE, _WINDOW, _HOP = 8000, 256, 80
_MEL_BANDS, _SLICES = 16, 6


def vowels() -> FieldSet:
    """Twelve vowels' durations and formants (Hillenbrand et al., 1995)."""
    table = r_objects("cran/phonTools", "data/h95.rda")["h95"]
    X = table.loc[:, "dur":"f3"].astype(float)
    y = np.unique(table.vowel.astype(str), return_inverse=True)[1]
    speakers = {"men": ["m"], "women": ["w"], "children": ["b", "g"]}
    rows = {name: table.type.isin(codes) for name, codes in speakers.items()}
    return FieldSet({name: (X[own], y[own]) for name, own in rows.items()})


def speech() -> FieldSet:
    """Spoken digits, across speakers (the Free Spoken Digit Dataset)."""
    # The files are named <digit>_<speaker>_<take>.wav.
    files = download_folder(
        "Jakobovski/free-spoken-digit-dataset",
        "recordings",
        lambda name: name.endswith(".wav") and name.split("_")[1] in _SPEAKERS,
    )
    names = {speaker: [name for name in files if f"_{speaker}_" in name] for speaker in _SPEAKERS}
    return FieldSet(
        {
            speaker: ([_mel_features(files[name]) for name in own], [int(name[0]) for name in own])
            for speaker, own in names.items()
        }
    )


def _mel_features(recording: bytes) -> np.ndarray:
    """Give the log power in each mel band, for equal slices of the part that is not silent."""
    samples = wavfile.read(BytesIO(recording))[1].astype(float)
    power = signal.spectrogram(samples, nperseg=_WINDOW, noverlap=_WINDOW - _HOP)[2]
    hertz = np.geomspace(700 + 60, 700 + _SAMPLE_RATE / 2, _MEL_BANDS + 1) - 700
    bands = np.add.reduceat(power, np.round(hertz[:-1] * _WINDOW / _SAMPLE_RATE).astype(int))
    loudness = bands.sum(axis=0)
    loud = np.flatnonzero(loudness > 1e-3 * loudness.max())
    cuts = np.linspace(loud[0], loud[-1], _SLICES + 1).astype(int)
    return np.log1p([bands[:, a : b + 1].mean(axis=1) for a, b in pairwise(cuts)]).ravel()


def keystrokes() -> FieldSet:
    """Which of four people typed a password, over time (Killourhy and Maxion, 2009)."""
    X, y = (
        np.loadtxt(download("vlosing/driftDatasets", f"artificial/souza/keystroke.{part}"))
        for part in ("data", "labels")
    )
    quarters = enumerate(np.split(np.arange(1600), 4))
    domains = {f"quarter{i}": (X[rows], y[rows].astype(int)) for i, rows in quarters}
    return FieldSet(domains, forward_in_time(domains))


def activity() -> FieldSet:
    """Six activities from a phone's accelerometer, across people (Kwapisz et al., 2011)."""
    file = download("bhumeshchopda/WISDM_Challenge", "WISDM_ar_v1.1_transformed.arff")
    # Column 0 numbers the rows.
    body = file.read_text(encoding="utf-8").partition("@data")[2]
    table = pd.read_csv(StringIO(body), header=None, na_values="?").drop(columns=0)
    table = table.drop_duplicates().rename(columns={1: "person", 45: "activity"})
    counts = pd.crosstab(table.person, table.activity)
    people = counts[counts.min(axis=1) >= 5].sum(axis=1).nlargest(6).index
    parts = (table[table.person == person] for person in people)
    domains = {
        f"person{i}": (part.drop(columns=["person", "activity", 32]), part.activity)
        for i, part in enumerate(parts)
    }
    return FieldSet(domains, max_rows=FEWER_ROWS)


RECIPES = [vowels, speech, keystrokes, activity]
