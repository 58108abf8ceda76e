"""The parts of the networks that PyTorch does not ship. A map is samples x rows x columns."""

import torch
from torch import Tensor, nn

_POOLED = 5


def convolutional(rows: int, columns: int, channels: int, body: nn.Module, out: int) -> nn.Module:
    """A place on a pMAP has a meaning, so the head sees a coarse grid and no global average."""
    coarse = min(rows, _POOLED), min(columns, _POOLED)
    return nn.Sequential(
        nn.Unflatten(1, (1, rows)),
        nn.Conv2d(1, channels, 3, padding=1),
        nn.ReLU(),
        nn.AvgPool2d(2 if min(rows, columns) >= 2 * _POOLED else 1, ceil_mode=True),
        body,
        nn.AdaptiveAvgPool2d(coarse),
        nn.Flatten(),
        nn.Linear(channels * coarse[0] * coarse[1], out),
    )


def dense(inputs: int, width: int, out: int) -> nn.Sequential:
    return nn.Sequential(nn.Flatten(), nn.Linear(inputs, width), nn.ELU(), nn.Linear(width, out))


class Residual(nn.Module):
    """He and others (2016), with group normalisation, which small batches do not upset."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            nn.Conv2d(channels, channels, 3, padding=1),
            nn.GroupNorm(1, channels),
            nn.ReLU(),
            nn.Conv2d(channels, channels, 3, padding=1),
        )

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(maps + self.branch(maps))


class Recurrent(nn.Module):
    """An LSTM's state after each row, read from the top and from the bottom."""

    def __init__(self, columns: int, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(columns, width // 2, batch_first=True, bidirectional=True)

    def forward(self, maps: Tensor) -> Tensor:
        return self.lstm(maps)[0]


class Places(nn.Module):
    """Adds a learned vector to each row, so that attention can tell rows apart."""

    def __init__(self, rows: int, width: int) -> None:
        super().__init__()
        self.vectors = nn.Parameter(0.1 * torch.randn(rows, width))

    def forward(self, rows: Tensor) -> Tensor:
        return rows + self.vectors
