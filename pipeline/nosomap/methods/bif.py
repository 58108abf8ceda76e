"""Writes the Bayesian Interchange Format, which spares a run the slow import of pgmpy."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from nosomap.arrays import Array


def bif_text(
    nodes: Sequence[str],
    states: Sequence[Iterable[str]],
    families: Sequence[Sequence[int]],
    tables: Sequence[Array],
) -> str:
    """A family is a node and then its parents, in the order of its table's axes."""
    names, levels = _words(nodes), [_words(of_node) for of_node in states]
    lines = ["network nosomap {", "}"]
    for name, words in zip(names, levels, strict=True):
        kind = f"  type discrete [ {len(words)} ] {{ {', '.join(words)} }};"
        lines += [f"variable {name} {{", kind, "}"]
    for (node, *parents), table in zip(families, tables, strict=True):
        given = f" | {', '.join(names[parent] for parent in parents)}" if parents else ""
        lines.append(f"probability ( {names[node]}{given} ) {{")
        for row in np.ndindex(table.shape[1:]):
            at = ", ".join(levels[p][state] for p, state in zip(parents, row, strict=True))
            values = ", ".join(map(repr, table[:, *row].tolist()))
            lines.append(f"  {f'({at})' if parents else 'table'} {values};")
        lines.append("}")
    return "\n".join(lines) + "\n"


def _words(texts: Iterable[str]) -> list[str]:
    """Distinct words of ASCII letters, digits and underscores."""
    words: list[str] = []
    for text in texts:
        word = re.sub(r"\W", "_", text, flags=re.ASCII) or "_"
        while word in words:
            word += "_"
        words.append(word)
    return words
