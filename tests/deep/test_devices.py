"""What a GPU asks of GPTKL. In most tests the CPU and the meta device stand in for one."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

from sdlk import GPTKL

torch = pytest.importorskip("torch")
nn = torch.nn

DIGITS, CLASSES = load_digits(return_X_y=True)


class Mixed(nn.Linear):
    """A user's module with an autocast block of its own."""

    @torch.autocast("cpu", torch.bfloat16)
    def forward(self, rows):
        return super().forward(rows)


def test_a_module_under_autocast_uses_the_latest_weights():
    gaps, backbone = [], Mixed(64, 32)

    def compare(module, inputs, output):
        exact = nn.functional.linear(inputs[0], module.weight, module.bias)
        gaps.append(((output - exact).norm() / exact.norm()).item())

    backbone.register_forward_hook(compare)
    model = GPTKL(backbone=backbone, pretrain_steps=30, max_steps=5, random_state=0, device="cpu")
    model.fit(DIGITS[:300], CLASSES[:300], X_target=DIGITS[300:400])
    # bfloat16 keeps 8 bits.
    assert len(gaps) > 35 and np.max(gaps) < 2**-7
