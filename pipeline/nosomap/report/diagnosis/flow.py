"""The cohort flows. They share their first steps, so they are masked together."""

from dataclasses import dataclass
from math import isclose

from nosomap.privacy import SMALL, Span, is_small, masked_flows
from nosomap.report.page import Record, Table
from nosomap.storage.session import Session


@dataclass(frozen=True)
class Flow:
    """`steps` are rows of `attrition`. Each arm has what is shown of them: (removed, left)."""

    protocol: str
    variant: str
    steps: list[Record]
    cases: list[tuple[Span, Span]]
    controls: list[tuple[Span, Span]]

    @property
    def sizes(self) -> tuple[Span, Span]:
        return self.cases[-1][1], self.controls[-1][1]

    @property
    def table(self) -> Table:
        rows = [
            [step["reason"], *map(str, (*cases, *controls))]
            for step, cases, controls in zip(self.steps, self.cases, self.controls, strict=True)
        ]
        rows[0][1] = rows[0][3] = ""
        rows.append(["In the cohort", "", rows[-1][2], "", rows[-1][4]])
        return Table(("Step", "Cases removed", "Cases left", "Others removed", "Others left"), rows)

    def shown_prevalence(self, prevalence: float) -> float:
        """One that was counted at a step is taken from the ranges there, which it would narrow."""
        for step, (_, cases), (_, others) in zip(
            self.steps, self.cases, self.controls, strict=True
        ):
            if isclose(step["cases"], prevalence * (step["cases"] + step["controls"])):
                everybody = cases + others
                return (cases.low + cases.high) / (everybody.low + everybody.high)
        return prevalence


def controls_per_case(variant: str) -> int:
    return int(variant.partition(":")[2])


def flows(db: Session) -> list[Flow]:
    """In the job's order, so the headline's comes first."""
    designs: dict[tuple[str, str], list[Record]] = {}
    for step in db.records("FROM attrition"):
        designs.setdefault((step["protocol"], step["variant"]), []).append(step)
    cases = masked_flows([[step["cases"] for step in steps] for steps in designs.values()])
    # The dataset's size is known and matched sets are whole, so the others' first and last counts
    # would give those of the cases.
    known = []
    for ((_, variant), steps), shown in zip(designs.items(), cases, strict=True):
        everybody = steps[0]["cases"] + steps[0]["controls"]
        start, end = shown[0][1], shown[-1][1]
        others = Span(everybody, everybody) - start
        if is_small(steps[0]["controls"]):
            others = SMALL
        known.append((others, end * controls_per_case(variant)))
    controls = masked_flows([[s["controls"] for s in steps] for steps in designs.values()], known)
    return [
        Flow(*design, steps, *shown)
        for (design, steps), *shown in zip(designs.items(), cases, controls, strict=True)
    ]
