"""Objects in pictures."""

from scipy import sparse
from scipy.io import loadmat
from sklearn.preprocessing import normalize, scale

from .building import FEWER_ROWS, FieldSet
from .files import download


def coil() -> FieldSet:
    """Twenty objects' pixels, across poses (Nene, Nayar and Murase, 1996)."""
    found = loadmat(download("AngryCarrot/JDA", "data/COIL_1.mat"))
    domains = {name: (found[f"X_{name}"].T, found[f"Y_{name}"].ravel()) for name in ("src", "tar")}
    return FieldSet(domains, prepare="unit", max_rows=FEWER_ROWS)


def msrc() -> FieldSet:
    """Six objects' visual words (Microsoft Research Cambridge; PASCAL VOC 2007)."""
    found, domains = loadmat(download("LeiTian-qj/CMMS", "data/MSRC-VOC2007/MSRC_vs_VOC.mat")), {}
    for name in ("src", "tar"):
        X, y = (sparse.csr_array(found[f"{part}_{name}"], dtype=float).toarray() for part in "XY")
        domains[name] = scale(normalize(X, "l1")), y.ravel().astype(int)
    return FieldSet(domains, prepare="unit", max_rows=FEWER_ROWS)


RECIPES = [coil, msrc]
