"""Run several chains of operators on the same rows, and pool what they give."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._data.tables import Table, as_table
from .._typing import Array, Input
from .base import Operator, Steps
from .models import softmax


@dataclass(frozen=True, eq=False)
class Branching(Operator):
    """An operator that calls ``pool`` on the list of its ``members``' results."""

    takes_table = True

    def branches(self) -> tuple[tuple[Steps, ...], Callable[[list[Any]], Any]]:
        """Return the members and the pool."""
        raise NotImplementedError

    @cached_property
    def _program(self) -> "Program":
        return Program([(self,)])

    @property
    def width(self) -> int:
        return self._program.width

    def __call__(self, X: Input) -> Any:
        return self._program(X)[0]


@dataclass(frozen=True, eq=False)
class Ensemble(Branching):
    """``pool([member(x) for member in members])``, where each member is a chain of steps."""

    members: tuple[Steps, ...]
    pool: Any

    def branches(self) -> tuple[tuple[Steps, ...], Callable[[list[Any]], Any]]:
        return self.members, self.pool


@dataclass(frozen=True, eq=False)
class Reweight(Operator):
    """Multiplies each class's probability by its odds, as Bayes' rule does for new priors."""

    odds: Array

    def __call__(self, probabilities: Array) -> Array:
        # The tiny term serves a row whose only possible classes have odds of zero.
        weighed = (probabilities + 1e-12) * self.odds
        return weighed / weighed.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Average(Operator):
    """Pools predictions by their weighted mean. The other fields are for class probabilities."""

    weights: Array
    # Marks the classes whose probabilities the first member gives alone.
    rare: Array | None = None
    # Above 1 it flattens the probabilities, once ``smoothing`` has been spread over the classes.
    temperature: float | None = None
    smoothing: float = 0.0
    last: Reweight | None = None
    # Whether `_pool_logs` serves, for a member whose tiny probabilities still rank the rows.
    pools_logs: bool = False

    def __call__(self, predictions: Sequence[Array]) -> Array:
        mean = weighted_sum(self.weights, predictions)
        if self.rare is not None:
            left = (predictions[0] @ ~self.rare) / (mean @ ~self.rare + 1e-300)
            mean = np.where(self.rare, predictions[0], mean * left[:, None])
        if self.temperature is not None:
            floor = self.smoothing / mean.shape[1]
            logs = np.log(mean + floor)
            if self.pools_logs:
                logs = self._pool_logs(np.asarray(predictions), logs)
                mean = (softmax(logs / self.temperature) + floor) / (1 + self.smoothing)
            else:
                mean = softmax(logs / self.temperature)
        return mean if self.last is None else self.last(mean)

    def _pool_logs(self, predictions: Array, log_mean: Array) -> Array:
        """Move toward the mean of the members' logs, as far as all are sure of the same class.

        In a mean of probabilities, the least sure member alone ranks the rows. In a mean of logs,
        a member that is sure and wrong has a veto.
        """
        likeliest = log_mean.argmax(axis=1)
        agreement = predictions[:, np.arange(len(log_mean)), likeliest].min(axis=0)[:, None]
        # An exact zero is a count of votes, as from neighbours, and ranks nothing.
        logs = np.where(predictions > 0, np.log(predictions + 1e-12), log_mean)
        pooled = log_mean + agreement * (weighted_sum(self.weights, logs) - log_mean)
        return pooled / (1 + agreement / 2)


def weighted_sum(weights: Array, arrays: Sequence[Array] | Array) -> Array:
    """Return np.tensordot(weights, arrays, 1), whose own checks take longer than one row does."""
    stacked = np.asarray(arrays)
    return (weights @ stacked.reshape(len(weights), -1)).reshape(stacked.shape[1:])


def run_steps(members: Iterable[Steps], X: Input) -> list[Any]:
    """Return each chain's result for these rows."""
    return Program(members)(X)


class Program:
    """Chains of operators as one flat list of calls. A step that several have in common runs once.

    Result 0 is the input, and result i + 1 that of call i.
    """

    def __init__(self, members: Iterable[Steps]) -> None:
        # Each call's function, its input or list of inputs, and whether it takes a `Table`.
        self._calls: list[tuple[Any, int | list[int], bool]] = []
        self._known: dict[tuple[int, int], int] = {}
        self._outputs = [self._add(steps, 0) for steps in members]
        self.width = max((getattr(call[0], "width", 1) for call in self._calls), default=1)
        last_uses = {}
        for place, (_, inputs, _) in enumerate(self._calls):
            last_uses.update(dict.fromkeys(inputs if isinstance(inputs, list) else [inputs], place))
        # The results that can be freed after each call.
        self._spent: list[list[int]] = [[] for _ in self._calls]
        for result in last_uses.keys() - set(self._outputs):
            self._spent[last_uses[result]].append(result)

    def _add(self, steps: Steps, result: int) -> int:
        for step in steps:
            if (key := (id(step), result)) not in self._known:
                if isinstance(step, Branching):
                    members, pool = step.branches()
                    self._calls.append((pool, [self._add(m, result) for m in members], False))
                else:
                    self._calls.append((step, result, getattr(step, "takes_table", False)))
                self._known[key] = len(self._calls)
            result = self._known[key]
        return result

    def __call__(self, X: Input) -> list[Any]:
        results = [X]
        for (function, inputs, takes_table), spent in zip(self._calls, self._spent, strict=True):
            if isinstance(inputs, list):
                rows: Any = [results[each] for each in inputs]
            elif takes_table:
                rows = as_table(results[inputs])
            else:
                rows = results[inputs]
                rows = rows.numbers if isinstance(rows, Table) else rows
            results.append(function(rows))
            for each in spent:
                results[each] = None
        return [results[each] for each in self._outputs]
