"""A dataset that is being loaded: it appears whole, or not at all."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nosomap.errors import NosomapError
from nosomap.storage.files import delete, digest, filling, unique_name
from nosomap.storage.store import Schema, Store


@dataclass
class Draft:
    """Each table is a folder of Parquet files in `folder`. `scratch` is deleted at the end.

    Both are local. `stored` is where `folder`'s files will be in the workspace.
    """

    folder: Path
    stored: Path
    protected: Schema | None
    checksums: dict[str, str] = field(default_factory=dict)
    schema: Schema | None = None

    @property
    def scratch(self) -> Path:
        return self.folder / "scratch"

    def claim(self, checksums: Mapping[str, str]) -> None:
        """Record the inputs. A load may add to a dataset's inputs, but not change or drop one."""
        old = self.protected
        before = old.details["checksums"] if old else {}
        if old and (lost := [part for part in before if checksums.get(part) != before[part]]):
            raise NosomapError(
                f"The dataset '{old.name}' exists, and this load would change or drop its "
                f"{', '.join(lost)}. Use another --name, or add --replace."
            )
        self.checksums = dict(checksums)

    def finish(self, details: Mapping[str, Any], layout: Any) -> Schema:
        """Describe the tables of `details["rows"]`. `layout` is how they are split into files."""
        home = self.stored.parent
        tables = {
            table: sorted(
                f"{self.stored.name}/{file.relative_to(self.folder).as_posix()}"
                for file in (self.folder / table).rglob("*.parquet")
            )
            for table in details["rows"]
        }
        fingerprint = digest([self.checksums, layout])
        self.schema = Schema(
            home, "dataset", fingerprint, tables, {**details, "checksums": self.checksums}
        )
        return self.schema


@contextmanager
def drafting(store: Store, name: str, *, replace: bool) -> Iterator[Draft]:
    """Yield a draft, and publish it as `name` if the block finishes it and succeeds."""
    with store.writing(name, "dataset") as attempt:
        stored = store.folder(name) / unique_name("tables")
        with filling(stored) as folder:
            draft = Draft(folder, stored, None if replace else store.find(name))
            draft.scratch.mkdir()
            yield draft
            assert draft.schema is not None
            delete(draft.scratch)
            attempt.check(afresh=True)
        store.publish(draft.schema, attempt)
