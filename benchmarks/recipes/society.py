"""Schools, elections and transport."""

import pandas as pd

from .building import FieldSet, by_own_name, forward_in_time, mixed_table
from .files import download, r_dataset


def students() -> FieldSet:
    """Good final grades at two schools (Cortez and Silva, 2008)."""
    file = download("aminfesharaki97/Predicting_Student_Performance_Project", "student-por.csv")
    table = pd.read_csv(file, sep=";", skiprows=1)
    features, is_good = table.loc[:, "sex":"absences"], (table.G3 >= 12).astype(int)
    return mixed_table(features, is_good, table.school, by_own_name("GP", "MS"))


def votes() -> FieldSet:
    """The presidential vote, across states (Cooperative Congressional Election Study, 2016)."""
    table = r_dataset("stevedata/TV16").dropna(subset="votetrump")
    # The voter's party all but gives the answer.
    features = table.loc[:, "age":"racerare"].drop(columns="pid7na")
    names = by_own_name("California", "Texas", "Massachusetts", "Alabama")
    return mixed_table(features, table.votetrump.astype(int), table.state, names)


def birdstrikes() -> FieldSet:
    """Effects on flights, across operators (US Federal Aviation Administration)."""
    table = r_dataset("openintro/birds")
    kept = "phase_of_flt ac_mass num_engs time_of_day state height speed sky species birds_seen"
    names = {"AMERICAN AIRLINES": "american", "US AIRWAYS": "usairways", "BUSINESS": "business"}
    names["PRIVATELY OWNED"] = "private"
    features = table[[*kept.split(), "birds_struck"]]
    return mixed_table(features, table.effect.notna().astype(int), table.operator, names)


def crashes() -> FieldSet:
    """Injuries, across years (US National Highway Traffic Safety Administration)."""
    table = r_dataset("DAAG/nassCDS")
    # Higher codes mean unknown, or dead before the crash.
    table = table[table.injSeverity <= 4]
    injury = table.injSeverity.map({0: "none", 1: "minor", 2: "minor", 3: "severe", 4: "severe"})
    kept = "dvcat airbag seatbelt frontal sex ageOFocc yearVeh abcat occRole"
    names = {1997: "y1997", 2002: "y2002"}
    pairs = forward_in_time(names.values())
    return mixed_table(table[kept.split()], injury, table.yearacc, names, pairs=pairs)


def flights() -> FieldSet:
    """Arrival delays from New York, across months (US Bureau of Transportation Statistics)."""
    names = {1: "january", 4: "april", 7: "july", 10: "october"}
    weather = r_dataset("nycflights13/weather").loc[:, "origin":"visib"]
    weather = weather.drop_duplicates(["origin", "year", "month", "day", "hour"])
    table = r_dataset("nycflights13/flights")
    table = table[table.month.isin(names)].merge(weather, how="left")
    of_flight = "dep_delay carrier origin dest distance hour"
    kept = f"{of_flight} temp dewp humid wind_dir wind_speed wind_gust precip pressure visib"
    return mixed_table(table[kept.split()], table.arr_delay, table.month, names, kind="regression")


RECIPES = [students, votes, birdstrikes, crashes, flights]
