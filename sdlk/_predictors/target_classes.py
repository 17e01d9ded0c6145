"""Read ``target_classes``: the classes that the user knows each target to hold."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._data.domains import Domains
from .._typing import Array


def read_target_classes(
    target_classes: Any, domains: Domains, priors: Array | None
) -> dict[Any, Array]:
    """Mark the classes of each target site that lacks some. ``priors`` are those given, if any."""
    if target_classes is None:
        return {}
    if not len(domains.target):
        raise ValueError("target_classes needs a target, and fit was given none.")
    if not isinstance(target_classes, Mapping):
        target_classes = dict.fromkeys(domains.sites, target_classes)
    if unknown := [site for site in target_classes if site not in domains.sites]:
        raise ValueError(
            f"target_classes names the sites {unknown[:10]}, but the targets are "
            f"{list(domains.sites)[:10]}. For all of them, pass a list of classes."
        )
    marks = {
        each.site: _mark_classes(target_classes[each.site], each, priors)
        for each in domains.each_target()
        if each.site in target_classes
    }
    return {site: is_held for site, is_held in marks.items() if not is_held.all()}


def _mark_classes(names: Any, domains: Domains, priors: Array | None) -> Array:
    labels, known = domains.labels, domains.target_labels
    assert labels is not None and labels.classes is not None and known is not None
    if isinstance(names, str | bytes) or not isinstance(names, Iterable):
        raise ValueError(f"target_classes must be a list of classes, but is {names!r}.")
    classes, names = labels.classes.tolist(), list(names)
    if unknown := [name for name in names if name not in classes]:
        raise ValueError(f"target_classes holds {unknown[:10]}, but y's are {classes[:10]}.")
    is_held = np.array([name in names for name in classes])
    if not is_held[labels.values].any():
        raise ValueError("target_classes must hold at least one of the source's classes.")
    if left_out := np.unique(known.decode()[~is_held[known.values]]).tolist():
        raise ValueError(f"y_target holds {left_out[:10]}, which target_classes leaves out.")
    if priors is not None and (left_out := labels.classes[~is_held & (priors > 0)].tolist()):
        raise ValueError(f"class_shares has {left_out[:10]}, which target_classes leaves out.")
    return is_held
