"""Power markets, plants and buildings."""

from itertools import pairwise

import numpy as np
import pandas as pd

from .building import FieldSet, forward_in_time
from .files import download, r_dataset

# Before this row, three of the columns are constant.
_FIRST_FULL_ROW = 17_424


def electricity() -> FieldSet:
    """Whether the price rose, across three periods (Harries, 1999)."""
    table = pd.read_csv(download("scikit-multiflow/streaming-datasets", "elec.csv"))
    table = table.iloc[_FIRST_FULL_ROW:]
    periods = table.groupby(3 * np.arange(len(table)) // len(table))
    domains = {f"period{i}": (part.drop(columns="class"), part["class"]) for i, part in periods}
    return FieldSet(domains, forward_in_time(domains), group="table")


def occupancy() -> FieldSet:
    """Whether a room is in use, from its sensors, across weeks (Candanedo and Feldheim, 2016)."""
    domains = {}
    for name, part in (("middle", "training"), ("before", "test"), ("after", "test2")):
        table = pd.read_csv(download("LuisM78/Occupancy-detection-data", f"data{part}.txt"))
        domains[name] = table.loc[:, "Temperature":"HumidityRatio"], table.Occupancy
    return FieldSet(domains, [("middle", "before"), ("middle", "after")])


def turbine() -> FieldSet:
    """A gas turbine's NOx, across years (Kaya, Tufekci and Uzun, 2019)."""
    domains = {}
    for year in range(2011, 2016):
        rows = np.loadtxt(
            download("StudentDaNewb/SP-Assignment-5", f"gt_{year}.csv"), delimiter=","
        )
        domains[f"y{year}"] = rows[:, :9], rows[:, 10]
    return FieldSet(domains, list(pairwise(domains)), kind="regression", group="table")


def demand() -> FieldSet:
    """Half-hourly demand in 2014, across seasons (the Australian Energy Market Operator)."""
    table = r_dataset("fpp2/elecdemand")
    times = pd.date_range("2014-01-01", periods=len(table), freq="30min")
    X = table[["WorkDay", "Temperature"]].assign(time=times.hour + times.minute / 60)
    seasons = {
        "summer": (12, 1, 2),
        "autumn": (3, 4, 5),
        "winter": (6, 7, 8),
        "spring": (9, 10, 11),
    }
    rows = {name: times.month.isin(months) for name, months in seasons.items()}
    domains = {name: (X[own], table.Demand[own]) for name, own in rows.items()}
    return FieldSet(domains, kind="regression", group="table")


RECIPES = [electricity, occupancy, turbine, demand]
