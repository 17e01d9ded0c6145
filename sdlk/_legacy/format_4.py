"""Convert format 4's records to operators.

Its classes took many constants from the code. They are written out here, as that format had them.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from .. import _ops as ops
from .._typing import Array
from . import operators
from .record import Record

_TIE_SLOPE = 1e-11
_SPELLING = ops.Spelling(
    truths={"true": "1", "yes": "1", "y": "1", "false": "0", "no": "0", "n": "0"},
    missing=(
        *("null", "none", "nan", "-nan", "nat", "na", "<na>", "n/a", "#n/a", "missing", "unknown"),
        *("?", "-", "--", ".", "..."),
    ),
)
_SPELLING_OF_3 = ops.Spelling(truths={"true": "1", "false": "0"}, missing=("nan",))
_WITH_COLUMN_ROLES = "SDLKClassifier", "SDLKRegressor", "BatchCorrector"
# The fields that hold the rows of an estimator, in the order in which they lend them.
_WITH_ROWS = "_anchors", "_targets", "_corrections", "_source_model", "_source"


def upgrade(cls: type, state: dict[str, Any]) -> dict[str, Any]:
    """Return the state that format 5 has."""
    state = dict(state)
    if any(base.__name__ in _WITH_COLUMN_ROLES for base in cls.__mro__):
        state.setdefault("column_roles", None)
    if (kernel := state.pop("_kernel", None)) is not None:
        state |= {"_base": kernel.base, "_anchors": kernel.anchors}
        state |= {"_factor": kernel.factor, "_eta": kernel.eta}
        if (copy := state["_source"]) is not None:
            anchors = ops.StoredRows(kernel.anchors.X)
            state["_source"] = ops.StoredRows(copy.others, (anchors,), copy.places)
    if "_encoding" in state and state["_encoding"].tag == "unencoded rows":
        encode = _plain_encode((), np.arange(state["n_features_in_"]), 0.0)
        state["_encoding"] = operators.FillingEncode(encode, None)
    if "_origins" in state:
        found = state.pop("_origins")
        state["_domain_classifiers"] = {place: convert(each) for place, each in found.items()}
    if "_gap_shares" in state:
        state["_missing_fractions"] = state.pop("_gap_shares")
    state = {name: convert(value) for name, value in state.items()}
    if "kernel_" in state:
        # The kernel has been converted, and its projection must go on sharing the anchors.
        state["_projection"] = _with_anchors(state["_projection"], state["kernel_"]._anchors)
    names = [name for name in _WITH_ROWS if name in state]
    return state | dict(zip(names, ops.share_rows([state[name] for name in names]), strict=True))


def _with_anchors(projection: ops.KernelExpansion, anchors: ops.Kernel) -> ops.KernelExpansion:
    """On a learned kernel, a projection's last basis is over the anchors, or is linear."""
    *others, last = projection.bases
    return replace(projection, bases=(*others, anchors if isinstance(last, ops.Kernel) else last))


def convert(value: Any) -> Any:
    if type(value) in (tuple, list) and any(isinstance(each, Record) for each in value):
        return type(value)(map(convert, value))
    if not isinstance(value, Record):
        return value
    if value.converted is None:
        value.converted = _CONVERTERS[value.tag](value)
    return value.converted


def _fields(old: Record, *names: str) -> list[Any]:
    return [convert(getattr(old, name)) for name in names]


def _steps(old: tuple[Any, ...]) -> ops.Steps:
    """Convert a chain. A kernel's features and the linear maps after them become one step."""
    steps: list[Any] = []
    for place, step in enumerate(old):
        match step.tag:
            case "feature space" | "linear map" | "means":
                pass
            case "labeller":
                steps += [_features(old[place - 1], step.axes).less(step.offset), convert(step)]
            case "posterior" if [each.tag for each in old[place + 1 :]] == ["means"]:
                features, gaussian = _posterior(*old[place - 2 : place + 1])
                steps.append(features.times(gaussian.means).less(-gaussian.intercept))
            case "posterior":
                step.converted = step.converted or _posterior(*old[place - 2 : place + 1])
                steps += step.converted
            case "with errors":
                scale = ops.Scale(1 / step.y_scale, step.y_mean)
                steps += [scale, ops.Gaussian.around_inputs(step.variances)]
            case _:
                steps.append(convert(step))
    return tuple(steps)


def _features(space: Record, matrix: Any) -> ops.KernelExpansion:
    return convert(space.base).beside(convert(space.reduced), matrix)


def _posterior(
    space: Record, mixing: Record, old: Record
) -> tuple[ops.KernelExpansion, ops.Gaussian]:
    features = _features(space, mixing.matrix).less(old.centre).times(old.rotation)
    intercept = old.intercept + np.zeros(len(old.noise))
    return features, ops.Gaussian(old.means, old.variances, intercept, old.noise)


def _function_kernel(old: Record) -> ops.KernelFunction:
    function: Any = old.function
    params = {}
    if isinstance(function, partial) and not function.args:
        params = dict(function.keywords)
        function = function.func
    if getattr(function, "__module__", "") == "sklearn.metrics.pairwise" and "metric" in params:
        function = params.pop("metric") if isinstance(params["metric"], str) else function
    return ops.KernelFunction("other", old.is_sparse, None, 0.0, function, params, old.name)


def _expansion(basis: Any, weights: Any) -> ops.KernelExpansion:
    return ops.KernelExpansion((basis,), (weights,), np.zeros(weights.shape[1]))


def _label_spreading(old: Record) -> ops.LabelSpreading:
    n_classes = old.scores.shape[1]
    return ops.LabelSpreading(
        source=ops.StoredRows(old.source),
        codes=old.codes,
        target=ops.StoredRows(old.target),
        scores=old.scores,
        n_voters=max(1, min(5, len(old.source) // n_classes // 2)),
        n_neighbours=min(7, len(old.target) // n_classes // 2),
        temperature=0.1,
        spread=0.8,
        same=1 - 1e-10,
        tie_slope=_TIE_SLOPE,
    )


def _neighbour_vote(old: Record) -> ops.NeighbourVote:
    count = max(1, min(10, len(old.rows) // old.n_classes // 2))
    rows = ops.StoredRows(old.rows)
    return ops.NeighbourVote(rows, old.codes, old.weights, old.n_classes, count, _TIE_SLOPE)


def _class_committee(old: Record) -> ops.Ensemble:
    weights, temperature, last = _fields(old.pooling, "weights", "temperature", "last")
    pairs = zip(old.members.values(), weights, strict=True)
    members = tuple(_steps(steps) for steps, weight in pairs if weight > 0)
    return ops.Ensemble(members, ops.Average(weights[weights > 0], None, temperature, 1e-3, last))


def _number_committee(old: Record) -> ops.Ensemble:
    names = "weights", "correction", "y_mean", "y_scale", "offsets", "temperature", "doubts"
    pool = ops.GaussianMixture(*_fields(old.pooling, *names))
    model = ops.Ensemble(tuple(map(_steps, old.members.values())), pool)
    if (relearned := old.relearned) is None:
        return model
    blend = ops.Blend(relearned.weights, relearned.deviations)
    return ops.Ensemble(((model,), _steps(relearned.steps)), blend)


def _encode(old: Record) -> ops.Encode:
    readers = tuple(map(convert, old.readers))
    # Role 0 was a measurement's, and role 2 that of a column which is set aside.
    roles = old.roles == 0, old.roles == 2
    numbers = ops.Numbers(_SPELLING)
    return ops.Encode(readers, numbers, old.origins, *roles, old.bounds, old.standard, old.marks)


def _plain_encode(readers: tuple[Any, ...], origins: Array, most_words: float) -> ops.Encode:
    everything = np.ones(len(origins), bool)
    numbers = ops.Numbers(_SPELLING_OF_3, most_words)
    return ops.Encode(readers, numbers, origins, everything, ~everything)


def _filling_encode(old: Record) -> operators.FillingEncode:
    """Numbers and dates came first, with their missing values filled, and then one-hot words."""
    words = iter(() if old.one_hot is None else _one_hot_readers(old.one_hot))
    readers: list[Any] = []
    for place, kind in enumerate(old.kinds):
        if kind == "number":
            readers.append(ops.Numbers(_SPELLING_OF_3, float(place in old.texts)))
        else:
            readers.append(ops.Dates(_SPELLING_OF_3) if kind == "date" else next(words))
    encode = _plain_encode(tuple(readers), old.origins, float(bool(old.texts)))
    if old.standard is None:
        return operators.FillingEncode(encode, old.medians)
    n_words = len(old.origins) - len(old.medians)
    bounds = np.c_[old.bounds, np.repeat([[-np.inf], [np.inf]], n_words, axis=1)]
    standard = np.c_[old.standard, np.repeat([[0], [1]], n_words, axis=1)]
    medians = (np.pad(old.medians, (0, n_words)) - standard[0]) / standard[1]
    return operators.FillingEncode(replace(encode, bounds=bounds, standard=standard), medians)


def _one_hot_readers(one_hot: Any) -> Iterator[operators.ExactWords]:
    """Rare words shared a last column, which new words got too."""
    for known, rare in zip(one_hot.categories_, one_hot.infrequent_categories_, strict=True):
        common = known if rare is None else known[~np.isin(known, rare)]
        table = np.eye(len(common) + 1, len(common) + (rare is not None))
        yield operators.ExactWords({word: place for place, word in enumerate(common)}, table)


def _random_features(old: Record) -> ops.RandomFeatures:
    columns = np.flatnonzero(np.diff(old.folding.indptr))
    return ops.RandomFeatures(columns, old.folding.data, old.mean, old.frequencies)


def _novelty(old: Record) -> ops.Novelty:
    view = old.view
    return ops.Novelty(
        first=_steps(old.first),
        clip=convert(old.tame),
        view=ops.ClassView(
            view.columns,
            *_fields(view.drift, "gains", "offsets"),
            *_fields(view, "centre", "factors", "axes", "source"),
        ),
        domain_classifier=convert(old.origin),
        target=old.rows[len(view.source) :],
        squared_radii=old.cover.squared_radii,
        reach_weights=old.cover.says,
        covers=old.covers,
        far=old.far,
        n_in_source=5,
        n_in_both=10,
        neighbour_weight=2 / 3,
        least_cover=0.1,
        doubt_weight=0.25,
        distance_weight=0.5,
        reference=old.reference,
        usual_doubt=old.usual_doubt,
        slope=old.slope,
        intercept=old.intercept,
    )


def _miscalibration(old: Record) -> ops.Miscalibration:
    known = {name: value for name, value in vars(old).items() if name != "tag"}
    return ops.Miscalibration(floor=1e-3, many_labels=100, misfit=known.pop("misfit", 0.0), **known)


def _fitted_target(old: Record) -> ops.FittedTarget:
    committee = old.committee
    assessment = {}
    rows = getattr(committee, "on_target", getattr(committee, "principal", None))
    steps = [step for steps in committee.members.values() for step in steps]
    embedding = [convert(step).target for step in steps if step.tag == "labeller"]
    if old.assessment is not None:
        names = "miscalibration", "novelty", "novel"
        assessment = dict(zip(names, _fields(old.assessment, *names), strict=True))
        assessment["fingerprints"] = old.assessment.labelled
    return ops.FittedTarget(
        model=convert(committee),
        domain_classifier=convert(old.origin),
        report=old.report,
        rows=old.rows,
        labelled=old.labelled,
        embedding=tuple(embedding) if rows is None else (ops.StoredRows(rows),),
        **assessment,
    )


def _kept_source(old: Record) -> ops.KeptSource:
    training = old.training
    table = old.training.rows
    encode = convert(old.encoding)
    numbers = table.numbers
    filled = np.zeros(table.numbers.shape[1])
    if table.gaps is not None:
        filled = numbers[table.gaps.argmax(axis=0), np.arange(len(filled))] * table.gaps.any(axis=0)
        numbers = np.where(table.gaps, np.nan, numbers)
    given = table.given
    if old.model.parts[0][0].tag != "user's model":
        given = None
    elif isinstance(given, np.ndarray) or sparse.issparse(given):
        given = ops.StoredRows(given)
    return ops.KeptSource(
        encode=encode,
        columns=old.columns,
        n_rows=old.n_rows,
        numbers=ops.StoredRows(numbers, standard=encode.standard),
        impute=ops.Impute(filled),
        given=given,
        from_given=np.zeros(len(filled), bool),
        y=training.labels.values,
        classes=training.labels.classes,
        weights=training.weights,
        groups=training.groups,
        sites=old.sites,
        model=convert(old.model),
        halves=old.halves,
        folds=tuple((convert(f.model), f.rows, f.predictions, f.half) for f in old.folds),
        reads_more=old.reads_more,
    )


def _as(cls: type, *names: str) -> Callable[[Record], Any]:
    """Convert a record that has an operator's fields, in this order."""
    return lambda old: cls(*_fields(old, *names))


_CONVERTERS: dict[str, Callable[[Record], Any]] = {
    "linear kernel": lambda old: ops.KernelFunction("linear", old.is_sparse, old.centre),
    "RBF kernel": lambda old: ops.KernelFunction("rbf", old.centre is None, old.centre, old.gamma),
    "function kernel": _function_kernel,
    "kernel rows": lambda old: ops.Kernel.on(convert(old.kernel), old.X),
    "row expansion": lambda old: _expansion(convert(old.rows), old.weights),
    "linear expansion": lambda old: _expansion(ops.Scale(None, old.kernel.centre), old.directions),
    "quadratic expansion": lambda old: convert(old.fixed).plus(convert(old.learned)),
    "feature map": lambda old: convert(old.expansion).less(old.offset),
    "labeller": _label_spreading,
    "neighbours": _neighbour_vote,
    "softmax model": _as(ops.SoftmaxLinear, "weights", "intercepts"),
    "scaling": lambda old: ops.Scale(
        old.factors, old.centre, old.columns, vars(old).get("softness", 0.0)
    ),
    "remap": _as(ops.Affine, "columns", "gains", "offsets", "given_columns", "given_offsets"),
    "blank": _as(ops.Blank, "columns", "given_columns", "row"),
    "fill": _as(ops.Impute, "medians"),
    "tame": _as(ops.Clip, "bounds", "wild"),
    "reweigh": _as(ops.Reweight, "odds"),
    "correction": _as(ops.Correction, "means", "covariances", "misfit"),
    "user's model": _as(ops.UsersEstimator, "estimator", "classes"),
    "trees": lambda old: ops.export_boosters(
        old.boosters, old.columns, old.n_classes, vars(old).get("edges", ())
    ),
    "mixture": lambda old: ops.Ensemble(
        tuple(map(_steps, old.parts)), ops.Average(old.weights, old.rare)
    ),
    "committee for classes": _class_committee,
    "committee for numbers": _number_committee,
    "table encoding": _encode,
    "number reader": lambda old: ops.Numbers(_SPELLING, 0.5 * old.was_text),
    "date reader": lambda old: ops.Dates(_SPELLING, old.date_format, old.zone),
    "category reader": lambda old: ops.Categories(_SPELLING, old.words, old.table),
    "random features": _random_features,
    "origin": lambda old: ops.DomainClassifier(
        convert(old.features),
        old.slopes,
        old.intercept,
        (-2.4, -0.4),
        old.known,
        1e-6,
        old.is_mixed,
    ),
    "class offsets": _as(ops.ClassOffsets, "offsets", "slopes", "odds"),
    "batch correction": _as(ops.CorrectBatch, "committee", "origin", "columns", "tame", "offsets"),
    "novelty by cover": _novelty,
    "miscalibration": _miscalibration,
    "fitted target": _fitted_target,
    "kept source": _kept_source,
    # Format 4 kept these for the models of older ones.
    "encoding": _filling_encode,
    "source as target": _as(operators.SourceAsTarget, "committee"),
    "novelty": lambda old: operators.OutlierFactor(
        _steps(old.steps),
        *_fields(old, "rows", "spacings", "strangeness", "reference", "usual_doubt"),
    ),
}
