"""The six comparators of Li, Liu and Han (2022) as small PyTorch classifiers of pMAPs."""

from importlib.util import find_spec

from nosomap.errors import NosomapError

if find_spec("torch") is None:
    raise NosomapError("nosomap.deep needs PyTorch. Install it with: pip install '.[deep]'")

from nosomap.methods.deep.classifiers import CNN, GAN, LSTM, OneShot, ResNet, Transformer
from nosomap.methods.deep.training import MapClassifier

__all__ = ["CNN", "GAN", "LSTM", "OneShot", "ResNet", "Transformer", "comparators"]


def comparators(grid: tuple[int, int] | None = None) -> dict[str, MapClassifier]:
    """All six by name, for the `models` of `Workspace.run`."""
    return {kind.__name__: kind(grid) for kind in (CNN, ResNet, LSTM, Transformer, GAN, OneShot)}
