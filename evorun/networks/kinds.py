"""The networks that have faster forms than their torch modules."""

from typing import Any

from evorun.networks.base import Network
from evorun.networks.lstm_network import LstmNetwork
from evorun.networks.mlp_network import MlpNetwork

MLP, LSTM = "evorun.networks.mlp.MLP", "evorun.networks.lstm.LSTM"


def network_of(target: str, options: dict[str, Any], input_shape: tuple[int, ...], outputs: int) -> Network:
    return {MLP: MlpNetwork, LSTM: LstmNetwork}.get(target, Network)(target, options, input_shape, outputs)
