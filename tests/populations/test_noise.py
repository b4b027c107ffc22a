import math

import numpy as np
import pytest
import torch
from kernel_probes import threefry_probe

from evorun.compiler.cache import load_kernel
from evorun.populations import GaussianNoise


@pytest.mark.parametrize(
    ("key_and_counter", "expected"),
    [  # Random123's known answers for Threefry-2x32-20
        ([0, 0, 0, 0], [0x6B200159, 0x99BA4EFE]),
        ([0xFFFFFFFF] * 4, [0x1CB996FC, 0xBB002BE7]),
        ([0x13198A2E, 0x03707344, 0x243F6A88, 0x85A308D3], [0xC4923A9C, 0x483DF7A0]),
    ],
)
def test_threefry_known_answers(key_and_counter, expected):
    words = np.array(key_and_counter, np.int64)
    load_kernel(threefry_probe)(words)
    assert words[:2].tolist() == expected


def test_noise_is_standard_normal_and_uncorrelated():
    noise = GaussianNoise(1).directions(0, 4000, 50).astype(float)
    ordered = torch.from_numpy(np.sort(noise, axis=None))
    gap = (torch.special.ndtr(ordered) - torch.linspace(0, 1, noise.size)).abs().max()
    assert gap < 1.63 / math.sqrt(noise.size)  # Kolmogorov-Smirnov at 1%
    columns = np.hstack([noise[1:], noise[:-1], GaussianNoise(2**32 + 1).directions(1, 4000, 50)])
    assert abs(np.corrcoef(columns.T) - np.eye(150)).max() < 5 / math.sqrt(4000)
