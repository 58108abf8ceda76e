"""Waits for the object store to start, and makes the named bucket unless it exists."""

import sys
import time

import fsspec
from botocore.exceptions import BotoCoreError

PATIENCE_SECONDS = 120


def make_bucket(name: str) -> None:
    store = fsspec.filesystem("s3", use_listings_cache=False)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            if name not in store.ls(""):
                store.call_s3("create_bucket", Bucket=name)
            return
        except (OSError, BotoCoreError) as error:
            if time.monotonic() > deadline:
                sys.exit(f"Cannot make the bucket '{name}' ({error}). Read the storage's log.")
            time.sleep(1)


if __name__ == "__main__":
    make_bucket(sys.argv[1])
