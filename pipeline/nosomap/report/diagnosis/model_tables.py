"""The tables that compare models."""

from collections.abc import Iterator
from dataclasses import dataclass

from nosomap.report.cells import gain, with_interval
from nosomap.report.page import Record, Table, where
from nosomap.report.titles import design_title, model_title
from nosomap.storage.session import Session

_INPUTS = {"x": "X", "x_pdf": "X_pdf", "x+x_pdf": "X and X_pdf"}
_COLUMNS = {
    "auc": "AUC",
    "average_precision": "Average precision",
    "brier": "Brier score",
    "accuracy": "Accuracy",
    "tpr": "TPR",
    "tnr": "TNR",
    "ppv": "PPV",
    "npv": "NPV",
    "ppv_population": "PPV in population",
    "npv_population": "NPV in population",
}
_BRANCHES_SHOWN = 10


@dataclass(frozen=True)
class Result:
    """One model on one design. `gain` is its row of `comparisons`, if there is a baseline."""

    protocol: str
    variant: str
    features: str
    model: str
    metrics: dict[str, Record]
    gain: Record | None

    @property
    def label(self) -> str:
        inputs = _INPUTS.get(self.features)
        return model_title("diagnosis", self.model) + (f" on {inputs}" if inputs else "")

    @property
    def design(self) -> str:
        return design_title(self.protocol, self.variant)

    @property
    def where(self) -> str:
        """The condition that selects this result's rows."""
        return where(
            protocol=self.protocol, variant=self.variant, features=self.features, model=self.model
        )


def results(db: Session) -> list[Result]:
    """In the job's order. The headline comes first, and is never picked by its score."""

    def key(row: Record) -> tuple[str, str, str, str]:
        return row["protocol"], row["variant"], row["features"], row["model"]

    gains = {key(row): row for row in db.records("FROM comparisons")}
    grouped: dict[tuple[str, str, str, str], dict[str, Record]] = {}
    for row in db.records("FROM metrics WHERE subgroup = 'all'"):
        grouped.setdefault(key(row), {})[row["metric"]] = row
    return [Result(*names, metrics, gains.get(names)) for names, metrics in grouped.items()]


def short_table(db: Session, details: Record) -> Table:
    rows = [[r.design, r.label, with_interval(r.metrics["auc"]), gain(r.gain)] for r in results(db)]
    return Table(("Cohort", "Model", "AUC (95% interval)", "Against the bag of codes"), rows)


def metric_tables(every: list[Result]) -> Iterator[tuple[Result, Table]]:
    """One table per design, beside that design's first result."""
    for design in dict.fromkeys(result.design for result in every):
        own = [result for result in every if result.design == design]
        rows = [
            [
                result.label,
                with_interval(result.metrics["auc"]),
                gain(result.gain),
                *(with_interval(result.metrics[name]) for name in list(_COLUMNS)[1:]),
            ]
            for result in own
        ]
        auc, *others = _COLUMNS.values()
        yield own[0], Table(("Model", auc, "AUC over baseline", *others), rows)


def code_label(row: Record) -> str:
    return f"ICD-{row['icd_version']} {row['code']}"


def branch_table(db: Session, result: Result, leads_to: str) -> Table:
    """The diagnoses that most trees branch on, over the three inputs and every repeat.

    One that leads both ways, in different parts of a tree, is listed where it moves more patients.
    """
    found = db.records(f"""
        SELECT icd_version, code, title, leads_to, sum(repeats) AS trees, sum(patients) AS moved
        FROM branches
        WHERE {where(protocol=result.protocol, variant=result.variant)}
        GROUP BY icd_version, code, title, leads_to
        QUALIFY {where(leads_to=leads_to)}
            AND moved = max(moved) OVER (PARTITION BY icd_version, code)
        ORDER BY trees DESC, moved DESC, code LIMIT {_BRANCHES_SHOWN}""")
    rows = [
        [row["title"] or "(not in the dictionary)", code_label(row), str(row["trees"])]
        for row in found
    ]
    return Table((f"Towards {leads_to}s", "Code", "Trees"), rows or [["None stands out", "", ""]])
