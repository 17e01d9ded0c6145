"""Gene expression and cytometry, across studies, kits and days."""

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from sdlk.datasets._cells import expression_frame, read_pancreas

from .building import FEWER_ROWS, FieldSet
from .files import download, r_objects


def pancreas() -> FieldSet:
    """Cell types in two studies (Wang et al., 2016; Xin et al., 2016)."""
    file = download("SydneyBioX/scClassify", "data/scClassify_example.rda")
    return FieldSet(read_pancreas(file), prepare="none")


def blood() -> FieldSet:
    """Cell types, across kits (10x Genomics; labels by Kang et al., 2021)."""
    cells, expression = (
        r_objects("immunogenomics/symphony", f"data/{name}.rda")[name]
        for name in ("pbmcs_meta_small", "pbmcs_exprs_small")
    )
    cells = cells[~cells.cell_type.isin(["HSC", "MK", "DC"])]
    X = expression_frame(expression).loc[list(cells.cell_id)].to_numpy()
    X = PCA(50, svd_solver="full").fit_transform(X)
    kits = {kit: (cells.donor == kit).to_numpy(bool) for kit in ("3pv1", "3pv2", "5p")}
    domains = {f"kit{kit}": (X[rows], cells.cell_type[rows]) for kit, rows in kits.items()}
    return FieldSet(domains, prepare="none")


def breast() -> FieldSet:
    """Receptor status, on two microarrays (van de Vijver et al., 2002; Wang et al., 2005)."""
    tables, labels = {}, {}
    for study in ("nki", "vdx"):
        found = r_objects("cran/genefu", f"data/{study}.rda")
        gene_of_probe = found[f"annot.{study}"]["EntrezGene.ID"].astype(float).to_numpy()
        probes = pd.DataFrame(np.asarray(found[f"data.{study}"]).T)
        tables[study] = probes.groupby(gene_of_probe).mean().T
        labels[study] = found[f"demo.{study}"].er.astype(int)
    genes = tables["nki"].columns.intersection(tables["vdx"].columns)
    return FieldSet({study: (table[genes], labels[study]) for study, table in tables.items()})


def cytometry() -> FieldSet:
    """Cell types, across people and days (Shaham et al., 2017)."""
    domains = {}
    for person, day in ((1, 1), (1, 2), (2, 1), (2, 2)):
        paths = (f"Data/Person{person}Day{day}_3month{part}.csv" for part in ("", "_label"))
        files = (download("ushaham/BatchEffectRemoval", path) for path in paths)
        X, y = (np.loadtxt(file, delimiter=",") for file in files)
        domains[f"person{person}day{day}"] = np.log1p(X), y.astype(int)
    return FieldSet(domains)


def rna() -> FieldSet:
    """Seven mixtures of three cell lines' RNA, across protocols (Tian et al., 2019)."""

    def read(protocol: str, part: str) -> pd.DataFrame:
        file = download("LuyiTian/sc_mixology", f"data/csv/RNAmix_{protocol}.{part}.csv.gz")
        return pd.read_csv(file, index_col=0)

    counts = {protocol: read(protocol, "count") for protocol in ("celseq2", "sortseq")}
    # The other rows are spike-ins.
    genes = pd.concat(counts, axis=1, join="inner").filter(regex="^ENSG", axis=0)
    X = np.log1p(1e4 * genes / genes.sum()).to_numpy().T
    X = X[:, np.argsort(-X.var(axis=0))[:2000]]
    vectors, sizes, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    components, domains = (vectors * sizes)[:, :50], {}
    for protocol, own in counts.items():
        lines = ["H2228_prop", "H1975_prop", "HCC827_prop"]
        shares = read(protocol, "metadata").loc[own.columns, lines].round(2).astype(str)
        rows = genes.columns.get_level_values(0) == protocol
        domains[protocol] = components[rows], shares.agg("/".join, axis=1)
    return FieldSet(domains, prepare="none", max_rows=FEWER_ROWS)


RECIPES = [pancreas, blood, breast, cytometry, rna]
