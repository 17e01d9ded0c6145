"""Parameter descriptions that several estimators share, so that each is written once."""

import re
from collections.abc import Callable
from textwrap import dedent, indent
from typing import Any, TypeVar

T = TypeVar("T", bound=Callable[..., Any])

_SHARED = {
    "n_components": """
        n_components : int, default=30
            Number of output columns. Those past the data's rank are zero, with a warning.
        """,
    "fixed_kernel": """
        kernel : str, callable or PDQKKernel, default="linear"
            A name that :func:`sklearn.metrics.pairwise.pairwise_kernels` knows, a function
            ``k(X, Z)`` of whole matrices, or a :class:`PDQKKernel`, of which a clone is fitted.
            A function's results are checked for their shape, for NaN and for symmetry.
        kernel_params : dict or None, default=None
            Keyword arguments of the kernel. An RBF kernel with no ``gamma`` takes 1 / the
            median non-zero squared distance between training rows.
        """,
    "subspace": """
        ridge : "auto" or float, default="auto"
            Weight of the penalty on the projection's length. The smaller it is, the more
            strictly the domains' means are matched. ``"auto"`` follows the kernel's spectrum, so
            that the means are matched in every component, whatever the data's units. The
            default ``teacher`` relaxes that, and ends it under pure label shift.
        whiten : float in [0, 1], default=0.5
            Each component is divided by its standard deviation to this power.
        n_landmarks : "auto", int or None, default="auto"
            Number of rows that the projection is built on. ``"auto"`` is exact up to 5,000
            rows and takes 2,000 landmarks above. ``None`` is always exact.
        """,
    "sstca": """
        label_weight : float in [0, 1], default=0.5
            Weight of the dependence on the source labels, against that of the variance.
        graph_weight : float, default=1.0
            Weight of the penalty on separating neighbouring rows.
        n_neighbors : int, default=5
            Neighbours of each row in that penalty's graph.
        """,
    "iglda": """
        intra_class_weight : float, default=1.0
            Weight of the penalty on the spread within each source class.
        """,
    "pdqk": """
        mu : float, default=3e3
            How far M may move from its prior. Under ``"frobenius"`` a larger one shrinks M.
        eta : float, default=2.0
            Weight of the learned term against the base kernel.
        objective : str or callable, default="auto"
            ``"discriminant"``, ``"graph"``, ``"conditional"`` and ``"gp"`` need class labels;
            ``"marginal"`` and ``"frobenius"`` need none. ``"auto"`` is ``"discriminant"``
            given class labels, else ``"marginal"``. A callable is called as
            ``objective(P, q_source, q_target, y_source)`` with the rows' reduced features,
            and returns the cost, computed with ``autograd.numpy``.
        base_kernel : str or callable, default="linear"
            The fixed term: a scikit-learn kernel's name, or ``k(X, Z)`` on whole matrices.
        base_kernel_params : dict or None, default=None
            Its keyword arguments. An RBF kernel with no ``gamma`` takes 1 / the median
            non-zero squared distance between training rows.
        beta_kernel : str or callable, default="rbf"
            The function that compares a row with the anchors.
        beta_kernel_params : dict or None, default=None
            Its keyword arguments. An RBF kernel with no ``gamma`` takes 2.5 / that median.
        anchors : {"both", "source", "target"} or array-like, default="both"
            The domain that anchors come from, or the anchors themselves.
        n_anchors : "auto", int or None, default="auto"
            Most anchors to draw from a domain's rows. ``"auto"`` is 2,000, or as few as 512 where
            few columns lower the rank. ``None`` takes all, up to 10,000.
        rank : "auto", int or None, default="auto"
            Highest rank of M. ``"auto"`` grows from 64 to 256 with the rows and the classes.
            With classes, it grows no further than the number of columns.
            ``None`` takes the numerical rank.
        n_rounds : int, default=8
            Rounds of pseudo-labelling the target, where there is no ``teacher``. With one, any
            number but 0 is one round.
        class_shares : {"auto", "same", "estimate"} or mapping, default="auto"
            The target's class priors, to which the source is reweighted before the means are
            matched: the source's own, estimated ones, or a mapping from each class to its share.
            ``"auto"`` is the estimate if the objective uses classes, or with no ``teacher`` 65% of
            the way to it.
        teacher : "auto", classifier or None, default="auto"
            What predicts the target's classes, where the objective uses them. ``"auto"`` is a quick
            form of :class:`SDLKClassifier`'s ensemble. A classifier is cloned, and fitted with the
            target if it takes one, and its probabilities are the pseudo-labels. ``None`` is the
            kernel's own rounds, which take half the time, and can confirm their own mistakes.
        rescale : bool, default=True
            Give both terms unit variance, so that ``mu`` and ``eta`` mean the same on any
            data. ``False`` gives the paper's raw formula.
        solver : {"trust-region", "closed-form"}, default="trust-region"
            All objectives but ``"gp"``, ``"frobenius"`` and a callable have a closed form.
            Their earlier rounds always take it; this chooses the last solve, which gives M.
        tol : float, default=1e-2
            A solve stops when the Riemannian gradient's norm is below this.
        max_iter : int, default=100
            Most trust-region steps in each solve.
        keep_source : bool, default=False for a projection, and True for ``PDQKKernel``
            Keep the source rows that are not anchors, which only the kernel's own ``transform``
            needs. The anchors are always kept: see :doc:`serving`.
        verbose : int, default=0
            Show a progress bar if not 0.
        """,
    "memory": """
        memory : str, path, joblib.Memory or None, default=None
            Caches the work that a search over ``mu`` and ``eta`` would repeat: the features, the
            teacher's predictions, the learned matrix for each ``mu``, and any neighbour graph. A
            kernel with a callable argument is never cached.
        """,
    "target_type": """
        target_type : {"auto", "classes", "continuous"}, default="auto"
            What ``y`` holds, where it is read. ``"auto"`` is ``"continuous"`` ahead of a regressor
            in an adaptation pipeline. Elsewhere it takes whole numbers as classes, and warns where
            in doubt.
        """,
    "sites": """
        X : {array-like, sparse matrix, Dask array} of shape (n_samples, n_features)
            The source rows or, with negative domain labels in ``sample_domain``, the rows of all
            domains.
        y : array-like of shape (n_samples,)
            The source's labels. Never read on target rows.
        X_target : {array-like, sparse matrix, Dask array} or dict of those
            The target rows, or each target site's under its name.
        sample_domain : array-like of shape (n_samples,)
            Each row's site: at least 0 for a source, and negative for a target. Beside
            ``X_target``, all rows are the source's, and sites may have names.
        """,
    "new_target": """
        X_target : {array-like, sparse matrix, data frame, Dask array} or dict of those
            The new target's rows, or each new site's under its name.
        """,
    "sample_weight": """
        sample_weight : array-like of shape (n_source,) or None, default=None
            How much each source row counts: 2 is as much as two copies, and 0 drops the row.
        """,
    "y_target": """
        y_target : array-like of shape (n_target,), dict of those, or None, default=None
            A few target labels. None, NaN, ``pd.NA`` and masked entries are unlabelled.
        """,
    "column_roles": """
        column_roles : mapping or None, default=None
            From a column's name or position to ``"measurement"``, which can drift, ``"category"``,
            ``"fixed"``, a number that is never rescaled, or ``"ignore"``. Other columns' roles are
            guessed from the source.
        """,
    "members": """
        estimators_, weights_ : list of dict
            For each of ``target_sites_``, under the members' names: a fitted predictor that is that
            member alone, and its weight. A member of no weight is not kept.
        """,
    "column_roles_": """
        column_roles_ : dict
            Every column's role.
        """,
    "target_classes": """
        target_classes : list of classes, dict of those, or None, default=None
            The classes that the target holds, if you know that it lacks others. Those get no
            probability, and the priors of these are estimated. A dict has a list for each site.
        """,
    "target_rows": """
        X : {array-like, sparse matrix, Dask array} of shape (n_samples, n_features)
            Rows, seen or not, or a data frame of them. Each is treated by itself.
        sample_domain : array-like of shape (n_samples,), one name, or None, default=None
            The target site of each row, or of all. Needed only where there are several. Rows
            that are marked ``"source"``, or by a source site's name, get the unadapted prediction.
            So do unmarked ones, as far as they are clearly more like the source's than the
            target's.
        """,
    "target_only_rows": """
        X : {array-like, sparse matrix, Dask array} of shape (n_samples, n_features)
            Target rows, seen or not, or a data frame of them.
        """,
    "target_sites": """
        sample_domain : array-like of shape (n_samples,), one name, or None, default=None
            The target site of each row, or of all. Needed only where there are several.
        """,
    "kernel_settings": """
        base_kernel, beta_kernel : str or callable, default="linear" and "rbf"
            The kernel's fixed term, and the function that compares a row with the anchors.
        base_kernel_params, beta_kernel_params : dict or None, default=None
            Their keyword arguments, as for :class:`PDQKKernel`.
        rank : "auto", int or None, default="auto"
            Highest rank of M.
        tol : float, default=1e-2
            A solve stops when the Riemannian gradient's norm is below this.
        max_iter : int, default=100
            Most trust-region steps in a solve.
        """,
    "sdlk_paper": """
        Lu, Ma and Lin, "Domain Adaptive Learning Based on Sample-Dependent and Learnable Kernels",
        arXiv 2102.09340, 2021.
        """,
    "tca_paper": """
        Pan, Tsang, Kwok and Yang, "Domain Adaptation via Transfer Component Analysis", IEEE
        Transactions on Neural Networks 22(2), 2011.
        """,
    "iglda_paper": """
        Jiang, Huang, Huang and Yen, "Integration of Global and Local Metrics for Domain Adaptation
        Learning via Dimensionality Reduction", IEEE Transactions on Cybernetics 47(1), 2017.
        """,
    "random_state": """
        random_state : int, RandomState or None, default=None
            Seeds the drawing of rows, and has no effect where all are used. ``None`` is seed 0.
        """,
    "subspace_attributes": """
        eigenvalues_ : ndarray of shape (n_components,)
            Each component's gain over its penalties, falling. Zero past the data's rank.
        support_ : ndarray of shape (n_support,)
            The numbers of the rows that the projection is built on: all, or the landmarks. They
            count through ``X``, and then on through ``X_target``.
        kernel_params_ : dict
            The kernel's arguments, with any ``gamma`` that was chosen.
        """,
    "subspace_example": """
        Examples
        --------
        >>> from sklearn.datasets import load_digits
        >>> from sdlk import $name
        >>> X, y = load_digits(return_X_y=True)
        >>> model = $name(n_components=5).fit(X[:200], y[:200], X_target=X[200:300] + 1)
        >>> model.transform(X[300:310]).shape
        (10, 5)
        """,
    "plain_ending": """
        {target_type}
        {random_state}

        Attributes
        ----------
        kernel_ : PDQKKernel
            The fitted clone, where ``kernel`` is a :class:`PDQKKernel`.
        {subspace_attributes}
        {input_attributes}

        See Also
        --------
        SDLK$name : The same projection on a learned kernel.
        """,
    "learned_ending": """
        {memory}
        {target_type}
        {random_state}

        Attributes
        ----------
        kernel_ : PDQKKernel
            The learned kernel.
        n_iter_ : int
            Its trust-region steps.
        {subspace_attributes}
        {input_attributes}

        See Also
        --------
        PDQKKernel : The kernel alone.
        SDLKClassifier : A ready predictor.

        References
        ----------
        {sdlk_paper}
        """,
    "input_attributes": """
        n_features_in_ : int
            Number of features seen in ``fit``.
        feature_names_in_ : ndarray of shape (n_features,)
            Their names, if ``X`` had string column names.
        """,
    "fit": """
        X : {array-like, sparse matrix, Dask array} of shape (n_samples, n_features)
            The source rows or, with ``sample_domain``, the rows of both domains.
        y : array-like of shape (n_samples,) or None, default=None
            Class labels of any type, or regression targets. Never read on target rows.
        X_target : {array-like, sparse matrix, Dask array} of shape (n_target, n_features)
            The target rows.
        sample_domain : array-like of int, of shape (n_samples,)
            In place of ``X_target``: at least 0 on source rows, and negative on target rows. Beside
            it, the source rows' sites. The default teacher aligns the source's sites.
        y_target : array-like of shape (n_target,) or None, default=None
            A few target labels. None, NaN, ``pd.NA`` and masked entries are unlabelled.
        """,
}


def with_shared_docs(documented: T) -> T:
    """Replace each line ``{name}`` of a docstring with the shared text of that name."""
    documented.__doc__ = _fill(documented.__doc__ or "").replace("$name", documented.__name__)
    return documented


def _fill(text: str) -> str:
    def shared(found: re.Match[str]) -> str:
        return indent(_fill(dedent(_SHARED[found[2]]).strip()), found[1])

    return re.sub(r"^( *)\{(\w+)\}$", shared, text, flags=re.MULTILINE)
