"""Numbers and names as the reports write them. A cell is empty where a value is undefined."""

from nosomap.report.page import Record


def number(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def interval(row: Record, form: str) -> str:
    return f"{row['low']:{form}} to {row['high']:{form}}"


def with_interval(row: Record | None, form: str = "z.3f") -> str:
    if row is None or row["value"] is None:
        return ""
    return f"{row['value']:{form}} ({interval(row, form)})"


def gain(row: Record | None) -> str:
    return with_interval(row, "+z.3f")


def with_sd(row: Record | None, form: str = ".2f") -> str:
    if row is None or row["value"] is None:
        return ""
    return f"{row['value']:{form}}" + ("" if row["sd"] is None else f" ± {row['sd']:.2f}")


def with_spread(row: Record | None) -> str:
    if row is None or row["sd"] is None:
        return with_sd(row)
    return f"{with_sd(row)} ({interval(row, '.2f')})"


def p_value(p: float) -> str:
    return f"{p:.2g}" if p >= 0.001 else "<0.001"


def confidence(share: float) -> str:
    """Never 100% or 0%: the model behind a confidence is not that exact."""
    return "over 99%" if share > 0.99 else "under 1%" if share < 0.01 else f"{share:.0%}"


def printable(text: str) -> str:
    """XML forbids control characters, and a terminal obeys them."""
    return "".join(c if c.isprintable() else " " for c in text)


def short(text: str, length: int) -> str:
    return printable(text if len(text) <= length else text[: length - 1].rstrip() + "…")
