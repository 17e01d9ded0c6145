"""Comments, reviews and news."""

from zipfile import ZipFile

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.io import loadmat
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from .building import FEWER_ROWS, FieldSet
from .files import download

_POSTS_A_GROUP = 200


def spam() -> FieldSet:
    """Spam among comments, across videos (Alberto, Lochter and Almeida, 2015)."""
    repository, name = (
        "aidenerdogan/Data-Science-and-Machine-Learning-Tutorial",
        "YouTube-Spam-Collection-v1",
    )
    videos, tables = {"Psy": 1, "LMFAO": 3, "KatyPerry": 2, "Eminem": 4}, {}
    with ZipFile(download(repository, f"{name}.zip")) as archive:
        for video, number in videos.items():
            table = pd.read_csv(archive.open(f"{name}/Youtube0{number}-{video}.csv"))
            tables[video] = table.drop_duplicates("CONTENT")
    words = TfidfVectorizer(min_df=4, sublinear_tf=True).fit(pd.concat(tables).CONTENT)
    domains = {
        video: (words.transform(table.CONTENT).toarray(), table.CLASS)
        for video, table in tables.items()
    }
    return FieldSet(domains, prepare="unit")


def amazon() -> FieldSet:
    """Reviews' sentiment, across products (Blitzer, Dredze and Pereira, 2007)."""
    domains = {}
    for product in ("books", "elec", "dvd", "kitchen"):
        path = f"data/text/amazon_review_400/{product}_400.mat"
        found = loadmat(download("KodeWorker/pyEasyTL", path))
        domains[product] = found["fts"], found["labels"].ravel()
    return FieldSet(domains, prepare="unit", max_rows=FEWER_ROWS)


def news() -> FieldSet:
    """Two topics, whose newsgroups differ between the domains (Lang, 1995)."""
    topics = {
        topic: loadmat(download("ChristophRaab/nso", f"data/20Newsgroup/{topic}.mat"))
        for topic in ("comp", "rec", "sci", "talk")
    }
    y, domains, pairs = np.repeat([0, 1], 2 * _POSTS_A_GROUP), {}, []
    for pair in (("comp", "sci"), ("rec", "talk"), ("sci", "talk")):
        posts = [
            topics[topic][f"X{group}"].T[:_POSTS_A_GROUP]
            for groups in ((1, 2), (3, 4))
            for topic in pair
            for group in groups
        ]
        X = TruncatedSVD(300, random_state=0).fit_transform(normalize(sparse.vstack(posts)))
        source, target = ("_".join(pair) + side for side in "AB")
        domains |= {source: (X[: len(y)], y), target: (X[len(y) :], y)}
        pairs.append((source, target))
    return FieldSet(domains, pairs, prepare="unit", max_rows=FEWER_ROWS)


RECIPES = [spam, amazon, news]
