"""The convolutional network of Banerjee et al. (2022), in PyTorch. Only the `cnn` extra can import this."""

import base64

import numpy as np
import safetensors.torch
import torch
from torch import nn

from bids_epiloc.features.montage import channels
from bids_epiloc.methods.classifiers import Weights

BATCH = 32
LAYERS, FILTERS = (3, 4, 5), (32, 512)  # the paper's search ranges


def build(filters: list[int], dropout: float) -> nn.Sequential:
    if len(filters) not in LAYERS or not all(FILTERS[0] <= count <= FILTERS[1] for count in filters):
        raise ValueError("its layers are outside the paper's ranges")
    layers: list[nn.Module] = []
    for index, (before, after) in enumerate(zip([3, *filters], filters, strict=False)):
        convolution = nn.Conv2d(before, after, 3, stride=1 if index else 2, padding=1)
        nn.init.kaiming_uniform_(convolution.weight, nonlinearity="relu")
        layers += [convolution, nn.MaxPool2d(2), nn.ReLU()]
    head = [
        nn.AdaptiveMaxPool2d(1),
        nn.Flatten(),
        nn.Dropout(dropout),
        nn.Linear(filters[-1], 1),
        nn.Flatten(0),
    ]
    return nn.Sequential(*layers, *head)


def forward(network: nn.Module, pictures: np.ndarray) -> torch.Tensor:
    return network(torch.from_numpy(channels(pictures)).contiguous(memory_format=torch.channels_last))


def logits(network: nn.Module, pictures: np.ndarray) -> np.ndarray:
    network.eval()
    with torch.no_grad():
        parts = [forward(network, pictures[at : at + BATCH]) for at in range(0, len(pictures), BATCH)]
    return torch.cat(parts).numpy().astype(np.float64)


def to_json(network: nn.Sequential) -> Weights:
    filters = [layer.out_channels for layer in network if isinstance(layer, nn.Conv2d)]
    return {
        "Filters": filters,
        "Safetensors": base64.b64encode(safetensors.torch.save(network.state_dict())).decode(),
    }


def from_json(content: Weights) -> nn.Sequential:
    network = build(content["Filters"], 0)
    try:
        network.load_state_dict(safetensors.torch.load(base64.b64decode(content["Safetensors"])))
    except (RuntimeError, safetensors.SafetensorError) as error:
        raise ValueError("its weights do not fit its layers") from error
    return network
