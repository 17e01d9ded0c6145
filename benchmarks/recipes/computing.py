"""Network traffic, web sites and program code."""

from io import StringIO

import pandas as pd
from scipy.io import arff

from .building import FEWER_ROWS, FieldSet, mixed_table
from .files import download


def intrusion() -> FieldSet:
    """Attacks among network connections (NSL-KDD; Tavallaee et al., 2009)."""
    repository = "defcom17/NSL_KDD"
    columns = pd.read_csv(download(repository, "Field Names.csv"), header=None)[0].tolist()[:41]
    names = {"KDDTrain+_20Percent.txt": "train", "KDDTest+.txt": "test"}
    header = [*columns, "attack", "difficulty"]
    parts = (
        pd.read_csv(download(repository, path), names=header).assign(file=path) for path in names
    )
    table = pd.concat(parts, ignore_index=True)
    is_attack = (table.attack != "normal").astype(int)
    return mixed_table(table[columns], is_attack, table.file, names, pairs=[("train", "test")])


def phishing() -> FieldSet:
    """Web sites, split by the kind of their address (Mohammad, Thabtah and McCluskey, 2012)."""
    file = download("scikit-adaptation/skada-bench", "data/phishing/phishing.arff")
    table = pd.DataFrame(arff.loadarff(StringIO(file.read_text(encoding="utf-8")))[0]).astype(int)
    parts = {kind: table[table.iloc[:, 0] == kind] for kind in (1, -1)}
    domains = {f"ip{kind}": (part.iloc[:, 1:-1], part.iloc[:, -1]) for kind, part in parts.items()}
    return FieldSet(domains, prepare="none", group="table", max_rows=FEWER_ROWS)


def defects() -> FieldSet:
    """Classes with a fault, across Java programs (Jureczko and Madeyski, 2010)."""
    domains = {}
    for name in ("ant-1.7", "camel-1.6", "jedit-4.1", "lucene-2.4", "poi-3.0", "xalan-2.6"):
        file = download("klainfo/DefectData", f"inst/extdata/terapromise/ck/{name}.csv")
        table = pd.read_csv(file)
        domains[name] = table.loc[:, "wmc":"avg_cc"], table.bug > 0
    return FieldSet(domains, group="table", max_rows=FEWER_ROWS)


RECIPES = [intrusion, phishing, defects]
