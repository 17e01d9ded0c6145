"""GPTKL's losses against the paper's formulas."""

import numpy as np
import pytest
from scipy import special, stats
from scipy.spatial.distance import cdist

torch = pytest.importorskip("torch")

from sdlk.deep import mutual_information_loss, transfer_kernel_loss  # noqa: E402

pytestmark = pytest.mark.torch

rng = np.random.default_rng(0)
FEATURES, LOGITS = rng.normal(size=(9, 4)), rng.normal(size=(9, 3))
TARGETS = special.softmax(LOGITS, axis=1)
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


def naive_tkl(features, bandwidth, noise):
    C = np.exp(-cdist(features, features, "sqeuclidean") / (2 * bandwidth**2)) + noise * np.eye(9)
    return 3 / 2 * np.linalg.slogdet(C)[1] + np.trace(TARGETS.T @ np.linalg.inv(C) @ TARGETS) / 2


@pytest.mark.parametrize(("bandwidth", "noise"), [(1.5, 0.1), (100, 0.01), (1, 1e-6)])
@pytest.mark.parametrize("rows", [FEATURES, FEATURES + 1e6, FEATURES[[0] * 5 + [1] * 4]])
def test_tkl_equals_the_formula_on_distant_and_duplicate_rows_too(rows, bandwidth, noise):
    features = torch.tensor(rows, requires_grad=True)
    loss = transfer_kernel_loss(features, torch.tensor(TARGETS), bandwidth=bandwidth, noise=noise)
    loss.backward()
    assert loss.item() == pytest.approx(naive_tkl(rows, bandwidth, noise))
    assert features.grad.isfinite().all()


def test_mi_equals_the_formula():
    expected = stats.entropy(TARGETS, axis=1).mean() - stats.entropy(TARGETS.mean(axis=0))
    assert mutual_information_loss(torch.tensor(LOGITS)).item() == pytest.approx(expected)
    assert mutual_information_loss(1e4 * torch.eye(4, 6)).item() == pytest.approx(-np.log(4))


def test_gradcheck():
    features, targets, logits = (
        torch.tensor(a, requires_grad=True) for a in (FEATURES, TARGETS, LOGITS)
    )
    assert torch.autograd.gradcheck(
        lambda *a: transfer_kernel_loss(*a, bandwidth=2), (features, targets)
    )
    assert torch.autograd.gradcheck(mutual_information_loss, logits)


@pytest.mark.parametrize("device", DEVICES)
def test_full_precision_under_autocast(device):
    features, logits = (torch.tensor(a, device=device).bfloat16() for a in (FEATURES, LOGITS))
    with torch.autocast(device, torch.bfloat16):
        tkl = transfer_kernel_loss(features, torch.tensor(TARGETS, device=device))
        mi = mutual_information_loss(logits)
    assert tkl.dtype == mi.dtype == torch.float32
    assert tkl.item() == pytest.approx(naive_tkl(features.cpu().double().numpy(), 100, 0.01))
    assert mi.item() == pytest.approx(mutual_information_loss(logits.double()).item(), rel=1e-5)


def test_a_failed_factor_gives_nan_and_class_codes_are_refused():
    assert transfer_kernel_loss(torch.ones(3, 2), torch.eye(3), noise=1e-30).isnan()
    with pytest.raises(ValueError, match="One-hot"):
        transfer_kernel_loss(torch.ones(3, 2), torch.arange(3))


def test_the_closed_form_gradients_equal_autograds():
    from sdlk.deep import _losses, mutual_information_loss, transfer_kernel_loss

    generator = torch.Generator().manual_seed(0)
    features, logits = (torch.randn(12, n, generator=generator).requires_grad_() for n in (7, 4))
    targets = logits.detach().softmax(dim=1)
    for value, loss, (found, gradient) in (
        (
            features,
            transfer_kernel_loss(features, targets, bandwidth=3, noise=0.1),
            _losses.transfer_kernel_gradient(features, targets, 3, 0.1),
        ),
        (logits, mutual_information_loss(logits), _losses.mutual_information_gradient(logits)),
    ):
        torch.testing.assert_close(found, loss.detach())
        torch.testing.assert_close(gradient, torch.autograd.grad(loss, value)[0])
