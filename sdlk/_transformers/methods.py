"""The parameters of SSTCA and IGLDA, which their plain and SDLK forms share."""

from sklearn.utils import Tags

from .._data.parameters import check_integer, check_non_negative
from .._data.sample import Sample
from .eigen.terms import Terms, graph_penalty, intra_class_penalty
from .subspace import SubspaceTransformer

_MAX_NEIGHBORS = 1000


class _SupervisedSubspace(SubspaceTransformer):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class SSTCASubspace(_SupervisedSubspace):
    label_weight: float
    graph_weight: float
    n_neighbors: int

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_non_negative("label_weight", self.label_weight, 1)
        check_non_negative("graph_weight", self.graph_weight)
        check_integer("n_neighbors", self.n_neighbors, 1, _MAX_NEIGHBORS)

    def _terms(self, sample: Sample, n_rows: int) -> Terms:
        penalty = graph_penalty(sample, n_rows, self.graph_weight, self.n_neighbors, self._memory())
        return Terms(label_weight=self.label_weight, penalty=penalty)


class IGLDASubspace(_SupervisedSubspace):
    intra_class_weight: float
    _needs_classes = True

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_non_negative("intra_class_weight", self.intra_class_weight)

    def _terms(self, sample: Sample, n_rows: int) -> Terms:
        penalty = intra_class_penalty(sample.y, self.intra_class_weight)
        return Terms(penalty=penalty)
