import numpy as np
import pytest
import torch
from kernel_probes import network_probe
from rollout_cases import mlp

from evorun.compiler.cache import load_kernel
from evorun.networks.conv import Conv
from evorun.networks.kinds import network_of
from evorun.networks.lstm import LSTM
from evorun.networks.modules import TorchRunner


@pytest.mark.parametrize(
    ("network", "width"),
    [
        (mlp(3, (), 2), 8),
        (mlp(4, (7, 12), 3, "tanh", layer_norm=True), 16),
        (mlp(2, (6,), 1, "softsign"), 8),
        (mlp(3, (13, 130), 3, "relu"), 1),
        (network_of("evorun.networks.lstm.LSTM", {"units": 5}, (3,), 2), 8),
    ],
)
def test_compiled_networks_equal_the_torch_module(network, width):
    _, places, size, _ = network.on_lanes(width)
    generator, module = torch.Generator().manual_seed(0), TorchRunner(network)
    members = torch.randn(width, network.size, generator=generator) / 2
    inputs = torch.randn(network.inputs, width, generator=generator)
    weights, outputs = np.zeros(size, np.float32), np.empty((network.outputs, width), np.float32)
    for lane, member in enumerate(members):
        weights[places + lane] = member.numpy()
    load_kernel(network_probe, network, width)(weights, inputs.numpy(), outputs)
    for lane, member in enumerate(members):
        module.load(member.numpy())
        module.reset()
        *_, third = (module.forward(inputs[:, lane].numpy()) for _ in range(3))
        assert outputs[:, lane] == pytest.approx(third, abs=2e-5)


def test_the_lstm_equals_torchs_cell():
    torch.manual_seed(0)
    ours, theirs = LSTM([3], 2, units=4), torch.nn.LSTMCell(3, 4)
    weight, bias = torch.cat([theirs.weight_ih, theirs.weight_hh], dim=1), theirs.bias_ih + theirs.bias_hh
    ours.gates.load_state_dict({"weight": weight, "bias": bias})
    inputs, state = torch.randn(5, 3), torch.randn(5, 8)
    torch.testing.assert_close(ours(inputs, state)[1], torch.cat(theirs(inputs, state.chunk(2, dim=1)), dim=1))


def test_conv_takes_colours_first_or_last():
    first, last = (Conv(shape, 2, [(4, 3, 2)], 5, 1.0) for shape in ((3, 9, 11), (9, 11, 3)))
    torch.nn.init.normal_(first.body[-1].weight)
    last.load_state_dict(first.state_dict())
    images = torch.rand(2, 3, 9, 11)
    torch.testing.assert_close(first(images), last(images.permute(0, 2, 3, 1)))
