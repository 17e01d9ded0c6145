"""TCA, SSTCA and IGLDA on a fixed kernel."""

from typing import Any

from .._data.parameters import keep_arguments
from .._docstrings import with_shared_docs
from .methods import IGLDASubspace, SSTCASubspace
from .subspace import SubspaceTransformer


@with_shared_docs
class TCA(SubspaceTransformer):
    """Transfer component analysis (Pan et al., 2011).

    Takes the leading solutions of ``KHK w = lambda (uu' + ridge I) w``, with ``u = Kg``:
    directions of high variance along which the domains' means agree.

    Parameters
    ----------
    {n_components}
    {fixed_kernel}
    {subspace}
    {plain_ending}

    References
    ----------
    {tca_paper}

    {subspace_example}
    """

    def __init__(
        self,
        n_components: int = 30,
        *,
        kernel: Any = "linear",
        kernel_params: dict[str, Any] | None = None,
        ridge: float | str = "auto",
        whiten: float = 0.5,
        n_landmarks: int | str | None = "auto",
        target_type: str = "auto",
        random_state: Any = None,
    ) -> None:
        keep_arguments(locals())


@with_shared_docs
class SSTCA(SSTCASubspace):
    """Semi-supervised transfer component analysis (Pan et al., 2011).

    :class:`TCA` that also rewards dependence on the source's classes or regression targets,
    and keeps neighbouring rows close.

    Parameters
    ----------
    {n_components}
    {fixed_kernel}
    {subspace}
    {sstca}
    {plain_ending}

    References
    ----------
    {tca_paper}

    {subspace_example}
    """

    def __init__(
        self,
        n_components: int = 30,
        *,
        kernel: Any = "linear",
        kernel_params: dict[str, Any] | None = None,
        ridge: float | str = "auto",
        whiten: float = 0.5,
        n_landmarks: int | str | None = "auto",
        label_weight: float = 0.5,
        graph_weight: float = 1.0,
        n_neighbors: int = 5,
        target_type: str = "auto",
        random_state: Any = None,
    ) -> None:
        keep_arguments(locals())


@with_shared_docs
class IGLDA(IGLDASubspace):
    """Integration of global and local metrics for domain adaptation (Jiang et al.).

    :class:`TCA` that also keeps each source class tight. Classes of one row are skipped;
    if none is left, it equals TCA.

    Parameters
    ----------
    {n_components}
    {fixed_kernel}
    {subspace}
    {iglda}
    {plain_ending}

    References
    ----------
    {iglda_paper}

    {subspace_example}
    """

    def __init__(
        self,
        n_components: int = 30,
        *,
        kernel: Any = "linear",
        kernel_params: dict[str, Any] | None = None,
        ridge: float | str = "auto",
        whiten: float = 0.5,
        n_landmarks: int | str | None = "auto",
        intra_class_weight: float = 1.0,
        target_type: str = "auto",
        random_state: Any = None,
    ) -> None:
        keep_arguments(locals())
