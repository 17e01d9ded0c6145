"""Bookings, sales, loans, rents and pay."""

from zipfile import ZipFile

import numpy as np
import pandas as pd

from .building import FieldSet, by_own_name, forward_in_time, mixed_table
from .files import download, r_dataset


def hotels() -> FieldSet:
    """Cancellations at two hotels (Antonio, de Almeida and Nunes, 2019)."""
    with ZipFile(download("huahanqi/562_Final_Project", "hotel_bookings.csv.zip")) as archive:
        table = pd.read_csv(
            archive.open("hotel_bookings.csv"), dtype={"agent": str, "company": str}
        )
    # These are filled in or changed after the booking, and so give the outcome away.
    late = "reservation_status reservation_status_date assigned_room_type booking_changes country"
    dropped = (
        f"{late} required_car_parking_spaces hotel is_canceled arrival_date_year agent company"
    )
    features = table.drop(columns=dropped.split()).assign(
        by_agent=table.agent.notna().astype(int), by_company=table.company.notna().astype(int)
    )
    names = {"City Hotel": "city", "Resort Hotel": "resort"}
    return mixed_table(features, table.is_canceled, table.hotel, names)


def bank() -> FieldSet:
    """Answers to a sales call, across years (Moro, Cortez and Rita, 2014)."""
    with ZipFile(download("jamjewel/Customer-Subscription", "bank-additional.zip")) as archive:
        file = archive.open("bank-additional/bank-additional-full.csv")
        table = pd.read_csv(file, sep=";", na_values="unknown")
    # The calls are in order from 2008 on, and only their months are given.
    year = 2008 + (pd.to_datetime(table.month, format="%b").dt.month.diff() < 0).cumsum()
    features = table.loc[:, :"poutcome"].drop(columns=["duration", "month"])
    names = {each: f"y{each}" for each in (2008, 2009, 2010)}
    return mixed_table(features, table.y, year, names, pairs=forward_in_time(names.values()))


def loans() -> FieldSet:
    """Defaults on small firms' loans, across years (Li, Mickel and Taylor, 2018)."""
    file = download("eremt56/Loan-Defaulters", "SBAcase.11.13.17.csv")
    table = pd.read_csv(file, dtype={"NAICS": str})
    kept = "City Bank BankState NoEmp NewExist CreateJob RetainedJob RevLineCr LowDoc GrAppv"
    features = table[[*kept.split(), "SBA_Appv", "Portion"]].assign(
        NAICS="n" + table.NAICS,
        Franchise=(table.FranchiseCode > 1).astype(int),
        UrbanRural=table.UrbanRural.map({1: "urban", 2: "rural"}),
    )
    periods = {"to2003": range(1989, 2004), "y2004_05": (2004, 2005), "y2006_08": range(2006, 2009)}
    names = {year: name for name, years in periods.items() for year in years}
    return mixed_table(
        features, table.Default, table.ApprovalFY, names, pairs=forward_in_time(periods)
    )


def rents() -> FieldSet:
    """The log of the rent, across Brazilian cities. The maker is unknown."""
    file = download("josephlyimo/houses-model-price", "houses_to_rent_v2.csv")
    table = pd.read_csv(file, na_values="-").drop_duplicates()
    table = table[(table.area < 2000) & (table.hoa < 20_000)]
    names = {"São Paulo": "SaoPaulo", "Porto Alegre": "PortoAlegre", "Rio de Janeiro": "Rio"}
    names |= by_own_name("Belo Horizonte")
    rent = np.log(table["rent amount"])
    return mixed_table(table.loc[:, "area":"hoa"], rent, table.city, names, kind="regression")


def salaries() -> FieldSet:
    """Programmers' pay in thousands, across countries (Stack Overflow's survey of 2017)."""
    table = r_dataset("modeldata/stackoverflow")
    names = by_own_name("United States", "Canada", "Germany", "United Kingdom")
    features = table.drop(columns=["Country", "Salary"])
    return mixed_table(features, table.Salary / 1000, table.Country, names, kind="regression")


RECIPES = [hotels, bank, loans, rents, salaries]
