"""A finished run."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from nosomap.errors import NosomapError, suggest
from nosomap.storage import objects
from nosomap.storage.files import digest, write_bytes, write_text
from nosomap.storage.session import session
from nosomap.storage.store import REPORT, Schema, Store

if TYPE_CHECKING:
    import polars as pl

    from nosomap.api.workspace import Workspace


def stored_report(store: Store, name: str) -> Path:
    """The report in the workspace, which is drawn if it is not there."""
    page = store.folder(name) / REPORT
    if not page.exists():
        from nosomap.report.document import compose

        write_text(page, compose(store.get(name, "run")).html)
    return page


@dataclass(frozen=True, repr=False)
class Run:
    """A finished run: its tables as polars frames, and its report."""

    workspace: "Workspace"
    schema: Schema

    def __repr__(self) -> str:
        return f"Run({self.name!r}, tables={sorted(self.schema.tables)})"

    def _repr_html_(self) -> str:
        from nosomap.report.answer import summary_html

        return summary_html(self.workspace.store.get(self.name, "run"))

    @property
    def name(self) -> str:
        return self.schema.name

    @property
    def metrics(self) -> "pl.DataFrame":
        return self.table("metrics")

    def table(self, name: str) -> "pl.DataFrame":
        from nosomap.storage.frames import as_frame

        current = self.workspace.store.get(self.name, "run")
        if name not in current.tables:
            raise NosomapError(f"'{self.name}' has no '{name}'. {suggest(name, current.tables)}")
        with session() as db:
            db.view("stored", current.files(name))
            return as_frame(db.connection.sql("FROM stored"))

    def report(self, output: str | Path | None = None) -> Path:
        """The path of the run's HTML report, or of a copy of it at `output`.

        A report in object storage is copied to the user's cache folder, for a browser to open.
        """
        if output is not None and Path(output).suffix.lower() not in (".html", ".htm"):
            raise NosomapError(
                f"The report is a web page, so name a file that ends in .html, and not {output}."
            )
        page = stored_report(self.workspace.store, self.name)
        if output is None and not objects.holds(page):
            return page
        if output is None:
            from platformdirs import user_cache_path

            folder = user_cache_path("nosomap") / "reports" / digest(str(self.workspace.store.root))
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            output = folder / f"{self.name}.html"
        write_bytes(Path(output).expanduser(), page.read_bytes())
        return Path(output).expanduser()

    def export(self, folder: str | Path, format: str = "csv") -> list[Path]:
        """Write the report's figures and tables, a methods paragraph and a checklist.

        Tables are "csv" or "xlsx". No file of the user's is overwritten. Returns the paths.
        """
        from nosomap.report.export_folder import write_export
        from nosomap.report.paper import paper_files

        store = self.workspace.store
        if objects.is_url(folder):
            raise NosomapError(f"An export goes to a folder on this machine, and not to {folder}.")
        target = Path(folder).expanduser()
        if not objects.holds(store.root) and target.resolve().is_relative_to(
            self.schema.folder.parent
        ):
            raise NosomapError(
                f"nosomap may delete anything in {target}. Export to another folder."
            )
        current = store.get(self.name, "run")
        return write_export(target, current, paper_files(current, format))
