"""What computed a result: this package's code, and the libraries under it."""

import hashlib
import platform
from functools import cache
from importlib import metadata, resources
from pathlib import Path

import nosomap

_LIBRARIES = ("duckdb", "polars", "numpy", "scipy", "scikit-learn", "gensim", "lightgbm", "dask")


@cache
def versions() -> dict[str, str]:
    """Everything here is part of a checkpoint's key, and must be the same on every worker."""
    code = hashlib.sha256()
    for package in ("nosomap", "nosomap.sql"):
        root = Path(str(resources.files(package) / "__init__.py")).parent
        suffixes = (".py",) if package == "nosomap" else (".sql", ".csv")
        for file in sorted(file for suffix in suffixes for file in root.rglob(f"*{suffix}")):
            code.update(file.read_bytes())
    return {
        "nosomap": f"{nosomap.__version__}+{code.hexdigest()[:10]}",
        "python": ".".join(platform.python_version_tuple()[:2]),
        **{library: metadata.version(library) for library in _LIBRARIES},
    }
