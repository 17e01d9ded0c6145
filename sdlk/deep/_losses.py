"""The transfer-kernel and mutual-information losses of Ge and Sun (2023)."""

import math

import torch
from torch import Tensor

from .._utils.parameters import check_positive


def transfer_kernel_loss(
    features: Tensor, targets: Tensor, *, bandwidth: float = 100.0, noise: float = 0.01
) -> Tensor:
    """Compute ``(c/2) log det C + tr(Y' inv(C) Y) / 2``, where ``C = K + noise I``.

    This is the negative log-likelihood of one Gaussian process over both domains, less a
    constant. It is computed in double precision, under autocast too.

    Parameters
    ----------
    features : Tensor of shape (n, d)
        The deep features of a batch of both domains.
    targets : Tensor of shape (n, c)
        ``Y``: one-hot source labels, and the target rows' predicted distributions. Detach those
        unless the classifier should learn from this loss too.
    bandwidth : float, default=100.0
        ``K = exp(-|x - z|^2 / (2 bandwidth^2))``.
    noise : float, default=0.01
        The variance of the labels' noise.

    Returns
    -------
    loss : Tensor
        A scalar of at least single precision. NaN if ``C`` cannot be factored.

    Examples
    --------
    >>> import torch
    >>> from sdlk.deep import transfer_kernel_loss
    >>> round(float(transfer_kernel_loss(torch.zeros(1, 3), torch.ones(1, 1), noise=1.0)), 4)
    0.5966
    """
    check_positive("bandwidth", bandwidth)
    check_positive("noise", noise)
    if features.ndim != 2 or targets.ndim != 2 or len(features) != len(targets):
        raise ValueError(
            "features and targets must have shapes (n, d) and (n, c), got "
            f"{tuple(features.shape)} and {tuple(targets.shape)}. One-hot encode class labels."
        )
    # Apple's GPUs have no doubles.
    precision = torch.float32 if features.device.type == "mps" else torch.float64
    with torch.autocast(features.device.type, enabled=False):
        rows = features.to(precision)
        rows = (rows - rows.detach().mean(dim=0)) / bandwidth
        products = rows @ rows.T
        half_squares = products.diagonal() / 2
        kernel = torch.exp(products - half_squares - half_squares[:, None])
        identity = torch.eye(len(rows), dtype=precision, device=rows.device)
        # The checked form would make a GPU wait for its result at every step.
        factor, failed = torch.linalg.cholesky_ex(kernel + noise * identity)
        whitened = torch.linalg.solve_triangular(factor, targets.to(precision), upper=False)
        loss = targets.shape[1] * factor.diagonal().log().sum() + whitened.square().sum() / 2
        return loss.masked_fill(failed > 0, math.nan).to(_at_least_single(features))


def mutual_information_loss(logits: Tensor) -> Tensor:
    """Compute the predictions' mean entropy, less the entropy of their mean.

    It is lowest where each row is sure of its class, and the classes are equally common.

    Parameters
    ----------
    logits : Tensor of shape (n, c)
        The classifier's output on target rows, before the softmax.

    Returns
    -------
    loss : Tensor
        A scalar from ``-log(c)`` to 0, of at least single precision.
    """
    if logits.ndim != 2:
        raise ValueError(f"logits must have shape (n, c), got {tuple(logits.shape)}.")
    with torch.autocast(logits.device.type, enabled=False):
        log_rows = logits.to(_at_least_single(logits)).log_softmax(dim=1)
        log_mean = log_rows.logsumexp(dim=0) - math.log(len(logits))
        return (log_rows.exp() * (log_mean - log_rows)).sum() / len(logits)


def _at_least_single(tensor: Tensor) -> torch.dtype:
    return torch.promote_types(tensor.dtype, torch.float32)


@torch.no_grad()
def transfer_kernel_gradient(
    features: Tensor, targets: Tensor, bandwidth: float, noise: float
) -> tuple[Tensor, Tensor]:
    """Return `transfer_kernel_loss` and its gradient for the features."""
    n_classes = targets.shape[1]
    targets = targets.double()
    rows = features.double()
    rows = (rows - rows.mean(dim=0)).div_(bandwidth)
    covariance = rows @ rows.T
    half_squares = covariance.diagonal() / 2
    covariance.sub_(half_squares).sub_(half_squares[:, None]).exp_().diagonal().add_(noise)
    # The checked form would make a GPU wait for its result at every step.
    factor, failed = torch.linalg.cholesky_ex(covariance)
    identity = torch.eye(len(rows), dtype=rows.dtype, device=rows.device)
    root = torch.linalg.solve_triangular(factor, identity, upper=False)
    inverse = root.T @ root
    solved = inverse @ targets
    loss = n_classes * factor.diagonal().log().sum() + (targets * solved).sum() / 2
    # The diagonal cancels in the Laplacian, and the noise with it.
    pull = inverse.addmm_(solved, solved.T, beta=n_classes, alpha=-1).mul_(covariance)
    pull.diagonal().sub_(pull.sum(dim=1))
    return loss.float().masked_fill_(failed > 0, torch.nan), (pull @ rows).float().div_(bandwidth)


@torch.no_grad()
def mutual_information_gradient(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Return `mutual_information_loss` and its gradient."""
    log_rows = logits.log_softmax(dim=1)
    rows = log_rows.exp()
    terms = (rows.mean(dim=0).clamp_(min=1e-30).log_() - log_rows).mul_(rows).div_(len(logits))
    totals = terms.sum(dim=1, keepdim=True)
    return totals.sum(), terms.addcmul_(rows, totals, value=-1)


@torch.no_grad()
def soft_label_gradient(logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean cross-entropy against a teacher's probabilities, and its gradient."""
    log_rows = logits.log_softmax(dim=1)
    return -(targets * log_rows).sum() / len(logits), (log_rows.exp() - targets) / len(logits)
