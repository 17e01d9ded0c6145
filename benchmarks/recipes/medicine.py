"""Patients' records."""

from zipfile import ZipFile

import pandas as pd

from .building import FieldSet, mixed_table
from .files import download

# Codes of discharges by death or to a hospice, after which nobody is readmitted.
_FINAL_DISCHARGES = [11, 13, 14, 19, 20, 21]


def readmission() -> FieldSet:
    """Diabetic patients, by how they were admitted (Strack et al., 2014)."""
    with ZipFile(download("swatia600/MyDiabetesCare", "data/dataset_diabetes.zip")) as archive:
        file = archive.open("dataset_diabetes/diabetic_data.csv")
        table = pd.read_csv(file, na_values="?", keep_default_na=False, low_memory=False)
    table = table[~table.discharge_disposition_id.isin(_FINAL_DISCHARGES)]
    features = (
        table.loc[:, "race":"diabetesMed"]
        .drop(columns=["admission_source_id", "admission_type_id", "weight"])
        .assign(discharge_disposition_id="code" + table.discharge_disposition_id.astype(str))
    )
    names = {7: "emergency", 1: "referral"} | dict.fromkeys([4, 5, 6], "transfer")
    came_back = (table.readmitted != "NO").astype(int)
    return mixed_table(features, came_back, table.admission_source_id, names, max_categories=10)


def parkinson() -> FieldSet:
    """Symptom scores from the voice, across two groups of people (Tsanas and Little, 2009)."""
    file = download("shikashyam/ParkinsonsTelemonitoring", "parkinsons_updrs.data")
    table = pd.read_csv(file, sep="\t")
    domains = {
        f"people{half}": (
            part.drop(columns=["subject#", "motor_UPDRS", "total_UPDRS"]),
            part.total_UPDRS,
        )
        for half, part in table.groupby((table["subject#"] > 21).astype(int))
    }
    return FieldSet(domains, kind="regression", group="table")


RECIPES = [readmission, parkinson]
