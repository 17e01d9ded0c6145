"""The two losses with their gradients in closed form, which costs half of autograd's time."""

import torch
from torch import Tensor


@torch.no_grad()
def transfer_kernel_gradient(
    features: Tensor, targets: Tensor, bandwidth: float, noise: float
) -> tuple[Tensor, Tensor]:
    """Give `transfer_kernel_loss` and its gradient for the features."""
    rows, targets, n_classes = features.double(), targets.double(), targets.shape[1]
    rows = (rows - rows.mean(dim=0)).div_(bandwidth)
    covariance = rows @ rows.T
    half_squares = covariance.diagonal() / 2
    covariance.sub_(half_squares).sub_(half_squares[:, None]).exp_().diagonal().add_(noise)
    # The checked form would make a GPU wait for its answer at every step.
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
    """Give `mutual_information_loss` and its gradient."""
    log_rows = logits.log_softmax(dim=1)
    rows = log_rows.exp()
    terms = (rows.mean(dim=0).clamp_(min=1e-30).log_() - log_rows).mul_(rows).div_(len(logits))
    totals = terms.sum(dim=1, keepdim=True)
    return totals.sum(), terms.addcmul_(rows, totals, value=-1)
