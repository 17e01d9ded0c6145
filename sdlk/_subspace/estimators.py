"""TCA, SSTCA and IGLDA, each on a fixed kernel and on a learned PDQK."""

from collections.abc import Callable, Mapping
from typing import Any

from .._docstrings import with_shared_docs
from .._typing import Seed
from .._utils.parameters import keep_arguments
from .pdqk import PDQKKernel
from .transformer import IGLDASubspace, SSTCASubspace, SubspaceTransformer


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
        random_state: Seed = None,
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
        random_state: Seed = None,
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
        random_state: Seed = None,
    ) -> None:
        keep_arguments(locals())


class _OnLearnedKernel(SubspaceTransformer):
    memory: Any

    def _memory(self) -> Any:
        return self.memory

    def _kernel_to_learn(self) -> PDQKKernel:
        return PDQKKernel(**{name: getattr(self, name) for name in PDQKKernel().get_params()})

    @property
    def n_iter_(self) -> int:
        """Number of trust-region steps that the kernel took."""
        return self.kernel_.n_iter_


@with_shared_docs
class SDLKTCA(_OnLearnedKernel):
    """:class:`TCA` on a kernel that is learned from both domains.

    The same as ``TCA(kernel=PDQKKernel(...))``, with flat arguments and a cache.

    Parameters
    ----------
    {n_components}
    {pdqk}
    {subspace}
    {learned_ending}

    {tca_paper}

    {subspace_example}
    """

    def __init__(
        self,
        n_components: int = 30,
        *,
        mu: float = 3e3,
        eta: float = 2.0,
        objective: str | Callable[..., Any] = "auto",
        base_kernel: str | Callable[..., Any] = "linear",
        base_kernel_params: dict[str, Any] | None = None,
        beta_kernel: str | Callable[..., Any] = "rbf",
        beta_kernel_params: dict[str, Any] | None = None,
        anchors: Any = "both",
        n_anchors: int | str | None = "auto",
        rank: int | str | None = "auto",
        n_rounds: int = 8,
        class_shares: str | Mapping[Any, float] = "auto",
        teacher: Any = "auto",
        rescale: bool = True,
        solver: str = "trust-region",
        tol: float = 1e-2,
        max_iter: int = 100,
        ridge: float | str = "auto",
        whiten: float = 0.5,
        n_landmarks: int | str | None = "auto",
        memory: Any = None,
        keep_source: bool = False,
        target_type: str = "auto",
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        keep_arguments(locals())


@with_shared_docs
class SDLKSSTCA(_OnLearnedKernel, SSTCASubspace):
    """:class:`SSTCA` on a kernel that is learned from both domains.

    The same as ``SSTCA(kernel=PDQKKernel(...))``, with flat arguments and a cache.

    Parameters
    ----------
    {n_components}
    {pdqk}
    {subspace}
    {sstca}
    {learned_ending}

    {tca_paper}

    {subspace_example}
    """

    def __init__(
        self,
        n_components: int = 30,
        *,
        mu: float = 3e3,
        eta: float = 2.0,
        objective: str | Callable[..., Any] = "auto",
        base_kernel: str | Callable[..., Any] = "linear",
        base_kernel_params: dict[str, Any] | None = None,
        beta_kernel: str | Callable[..., Any] = "rbf",
        beta_kernel_params: dict[str, Any] | None = None,
        anchors: Any = "both",
        n_anchors: int | str | None = "auto",
        rank: int | str | None = "auto",
        n_rounds: int = 8,
        class_shares: str | Mapping[Any, float] = "auto",
        teacher: Any = "auto",
        rescale: bool = True,
        solver: str = "trust-region",
        tol: float = 1e-2,
        max_iter: int = 100,
        ridge: float | str = "auto",
        whiten: float = 0.5,
        n_landmarks: int | str | None = "auto",
        label_weight: float = 0.5,
        graph_weight: float = 1.0,
        n_neighbors: int = 5,
        memory: Any = None,
        keep_source: bool = False,
        target_type: str = "auto",
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        keep_arguments(locals())


@with_shared_docs
class SDLKIGLDA(_OnLearnedKernel, IGLDASubspace):
    """:class:`IGLDA` on a kernel that is learned from both domains.

    The same as ``IGLDA(kernel=PDQKKernel(...))``, with flat arguments and a cache.

    Parameters
    ----------
    {n_components}
    {pdqk}
    {subspace}
    {iglda}
    {learned_ending}

    {iglda_paper}

    {subspace_example}
    """

    def __init__(
        self,
        n_components: int = 30,
        *,
        mu: float = 3e3,
        eta: float = 2.0,
        objective: str | Callable[..., Any] = "auto",
        base_kernel: str | Callable[..., Any] = "linear",
        base_kernel_params: dict[str, Any] | None = None,
        beta_kernel: str | Callable[..., Any] = "rbf",
        beta_kernel_params: dict[str, Any] | None = None,
        anchors: Any = "both",
        n_anchors: int | str | None = "auto",
        rank: int | str | None = "auto",
        n_rounds: int = 8,
        class_shares: str | Mapping[Any, float] = "auto",
        teacher: Any = "auto",
        rescale: bool = True,
        solver: str = "trust-region",
        tol: float = 1e-2,
        max_iter: int = 100,
        ridge: float | str = "auto",
        whiten: float = 0.5,
        n_landmarks: int | str | None = "auto",
        intra_class_weight: float = 1.0,
        memory: Any = None,
        keep_source: bool = False,
        target_type: str = "auto",
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        keep_arguments(locals())
