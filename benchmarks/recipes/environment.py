"""Weather, air, soil and land."""

import numpy as np
import pandas as pd

from .building import FEWER_ROWS, FieldSet, by_own_name, forward_in_time, mixed_table
from .files import download, r_objects


def rain() -> FieldSet:
    """Rain tomorrow, across cities (Australian Bureau of Meteorology)."""
    table = r_objects("cran/rattle", "data/weatherAUS.RData")["weatherAUS"]
    table = table[pd.to_datetime(table.Date, unit="D") < "2017-07"]
    names = by_own_name("Sydney", "Perth", "Darwin", "Hobart")
    return mixed_table(
        table.loc[:, "MinTemp":"RainToday"], table.RainTomorrow, table.Location, names
    )


def forest() -> FieldSet:
    """Four kinds of tree cover, across wilderness areas (Blackard and Dean, 1999)."""
    table = pd.read_csv(download("zhzhussupovkz/forest-cover-type-prediction", "train.csv"))
    table = table[table.Cover_Type.isin([1, 2, 5, 7])]
    features = table.iloc[:, 1:11].assign(Soil=table.filter(like="Soil_Type").idxmax(axis=1))
    area = table.filter(like="Wilderness").idxmax(axis=1).str[-1]
    names = {"1": "rawah", "2": "neota", "3": "comanche"}
    pairs = [("rawah", "comanche"), ("comanche", "rawah"), ("rawah", "neota")]
    return mixed_table(features, table.Cover_Type, area, names, max_categories=40, pairs=pairs)


def landcover() -> FieldSet:
    """Satellite series of vegetation, across years and continents (Bailly, 2017)."""
    domains = {}
    for place, year in (("eu", 2011), ("eu", 2003), ("na", 2011), ("sa", 2011)):
        path = f"gee_tsda_subset/modis_{place}_ndvi_8day_{year}.txt"
        rows = np.loadtxt(download("a-bailly/time_series_data", path))
        domains[f"{place}{year}"] = rows[:, 1:], rows[:, 0].astype(int)
    return FieldSet(domains, prepare="none", max_rows=FEWER_ROWS)


def particles() -> FieldSet:
    """PM2.5 in Beijing, across stations (Zhang et al., 2017)."""
    names = by_own_name("Dingling", "Guanyuan", "Gucheng")
    paths = (f"dashboard/PRSA_Data_{name}_20130301-20170228.csv" for name in names)
    parts = (pd.read_csv(download("slwsbr/Air-Quality-Analysis", path)) for path in paths)
    table = pd.concat(parts, ignore_index=True)
    features = table.drop(columns=["No", "day", "PM2.5", "PM10", "station"])
    return mixed_table(features, table["PM2.5"], table.station, names, kind="regression")


def soil() -> FieldSet:
    """A farm's soil moisture, across years (Gasch et al., 2015)."""
    table = r_objects("HannaMeyer/CAST", "data/cookfarm.rda")["cookfarm"].dropna(subset="VW")
    dates = pd.to_datetime(table.cday, unit="D").dt
    kept = "altitude DEM TWI NDRE.M NDRE.Sd Bt BLD Precip_wrcc MaxT_wrcc MinT_wrcc Precip_cum"
    X = table[kept.split()].assign(day=dates.day_of_year)
    years = {f"y{year}": dates.year == year for year in (2010, 2011, 2012)}
    domains = {name: (X[rows], table.VW[rows]) for name, rows in years.items()}
    return FieldSet(domains, forward_in_time(domains), kind="regression", group="table")


def air() -> FieldSet:
    """Carbon monoxide from sensors that drift, across quarters (De Vito et al., 2008)."""
    file = download("Abishek1997/Air-Quality-Prediction-over-UCI-dataset", "AirQualityUCI.csv")
    table = pd.read_csv(file, sep=";", dtype=str, usecols=range(15), on_bad_lines="skip")
    table = table.dropna(subset=["Date", "Time"])
    quarter = pd.to_datetime(table.Date, format="%d/%m/%Y").dt.to_period("Q-NOV")
    sensors = [*table.filter(regex="^PT"), "T", "RH", "AH"]
    # The file has decimal commas, and -200 for a missing value.
    table = table[[*sensors, "CO(GT)"]].replace(",", ".", regex=True).astype(float)
    parts = table.replace(-200, np.nan).dropna().groupby(quarter)
    domains = {str(name): (part[sensors], part["CO(GT)"]) for name, part in parts}
    return FieldSet(domains, kind="regression", max_rows=FEWER_ROWS)


RECIPES = [rain, forest, landcover, particles, soil, air]
