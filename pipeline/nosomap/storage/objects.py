"""S3-compatible object storage.

A stored object is a `UPath`, which stands in for a `Path`: it joins, reads and pickles like one.
It carries no credentials. Each process takes its own from AWS's usual variables and files.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any, cast

from nosomap.errors import NosomapError

_LIBRARIES = ("botocore", "aiobotocore", "aiohttp")


def is_url(text: object) -> bool:
    return "://" in str(text)


def at(url: str) -> Path:
    if not url.startswith("s3://") or not url[5:].strip("/"):
        raise NosomapError(f"{url} is no S3 address. Give a folder, or s3://BUCKET/PREFIX.")
    from upath import UPath

    return cast(Path, UPath(url.rstrip("/"), use_listings_cache=False))


def holds(path: object) -> bool:
    return not isinstance(path, PurePath)


def filesystem(path: Any) -> Any:
    return path.fs


def check(root: Any) -> None:
    """One request, so that a wrong endpoint, key or bucket is named before any work."""
    import fsspec

    bucket, _, prefix = root.path.partition("/")
    own = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
    try:
        once = fsspec.filesystem("s3", config_kwargs=own | {"retries": {"total_max_attempts": 1}})
        once.call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, MaxKeys=1)
    except FileNotFoundError as error:
        raise NosomapError(
            f"There is no bucket '{bucket}'. Create it, or correct {root}."
        ) from error
    except Exception as error:
        raise NosomapError(
            f"{root} cannot be reached ({str(error).rstrip('.')}). Check AWS_ENDPOINT_URL, "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        ) from error


def names(folder: Any) -> Iterator[str]:
    inside = f"{folder.path.rstrip('/')}/"
    for entry in folder.fs.ls(folder.path, detail=False):
        if entry.startswith(inside) and (name := entry.removeprefix(inside).strip("/")):
            yield name


def get(path: Any) -> bytes:
    """In one request. Opening it takes two, and fails if it is replaced between them."""
    return bytes(path.fs.cat_file(path.path, max_concurrency=1))


def put(path: Any, content: bytes, *, mode: str) -> None:
    try:
        path.fs.pipe_file(path.path, content, mode=mode)
    except OSError as error:
        # s3fs knows a lost race only by AWS's exact reply.
        code = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
        if code in ("PreconditionFailed", "ConditionalRequestConflict"):
            raise FileExistsError(str(path)) from error
        raise


def upload(local: Path, folder: Any) -> None:
    if files := [file for file in local.rglob("*") if file.is_file()]:
        targets = [f"{folder.path}/{file.relative_to(local).as_posix()}" for file in files]
        folder.fs.put(list(map(str, files)), targets)


def download(path: Any, local: Path) -> Path:
    """Copy an object, or everything below a prefix, into the folder `local`."""
    found = path.fs.find(path.path)
    if not found:
        raise NosomapError(f"{path} does not exist.")
    for key in found:
        target = (local / path.name / key.removeprefix(path.path).lstrip("/")).resolve()
        if not key.endswith("/") and target.is_relative_to(local.resolve()):
            target.parent.mkdir(parents=True, exist_ok=True)
            path.fs.get_file(key, str(target))
    return local / str(path.name)


def delete(path: Any) -> None:
    with suppress(FileNotFoundError):
        path.fs.rm(path.path, recursive=True)


def raised(error: BaseException | None) -> bool:
    """Whether an error comes from talking to the storage."""
    while error:
        if type(error).__module__.partition(".")[0] in _LIBRARIES:
            return True
        error = error.__cause__
    return False
