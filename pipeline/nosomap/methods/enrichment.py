"""Over-representation of gene sets, by the hypergeometric test."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse, stats

from nosomap.arrays import Codes, Floats


@dataclass(frozen=True)
class GeneSets:
    """`members` is `terms` x `genes`, and `genes` are all that were measured, in order."""

    terms: pl.DataFrame
    genes: pl.Series
    members: sparse.csr_array

    @classmethod
    def of(cls, terms: pl.DataFrame, pairs: pl.DataFrame, measured: pl.Series) -> Self:
        """From (gene, term) pairs."""
        genes = measured.drop_nulls().unique().sort().alias("gene")
        pairs = pairs.unique().join(genes.to_frame().with_row_index("column"), on="gene")
        terms = terms.join(pairs, on="term", how="semi").sort("term")
        pairs = pairs.join(terms.select("term").with_row_index("row"), on="term")
        cells = tuple(pairs[side].to_numpy().astype(np.int32) for side in ("row", "column"))
        members = sparse.csr_array((np.ones(pairs.height, bool), cells), (len(terms), len(genes)))
        return cls(terms, genes, members)

    def among(self, background: pl.Series, smallest: int, largest: int) -> "GeneSets":
        """Only these genes, and the terms that then have so many."""
        kept = self.genes.is_in(background.implode()).to_numpy()
        members = self.members[:, kept]
        sizes = members.sum(axis=1)
        tested = (smallest <= sizes) & (sizes <= largest)
        return GeneSets(self.terms.filter(tested), self.genes.filter(kept), members[tested])

    def enrichment(self, chosen: pl.Series) -> pl.DataFrame:
        """One row per term that holds a chosen gene, the least p first.

        `q` is Benjamini and Hochberg's within a namespace, over its terms with and without a hit.
        """
        picked = self.genes.is_in(chosen.drop_nulls().implode()).to_numpy()
        hits, sizes = self.members @ picked.astype(np.int32), self.members.sum(axis=1)
        p = _upper_tail(hits, sizes, len(picked), int(picked.sum()))
        q, namespaces = np.ones(len(p)), self.terms["namespace"].to_numpy()
        for namespace in set(namespaces):
            q[namespaces == namespace] = stats.false_discovery_control(p[namespaces == namespace])
        found = self.members[:, picked].tocsr().sorted_indices()
        names = self.genes.filter(picked).to_numpy()
        lists = [names[found.indices[a:b]].tolist() for a, b in pairwise(found.indptr)]
        table = self.terms.with_columns(
            hits=pl.Series(hits, dtype=pl.Int64),
            size=pl.Series(sizes, dtype=pl.Int64),
            expected=pl.Series(sizes * picked.sum() / max(len(picked), 1)),
            p=pl.Series(p),
            q=pl.Series(q),
            genes=pl.Series(lists, dtype=pl.List(pl.String)),
        )
        return table.filter(pl.col("hits") > 0).sort("p", "term")


def _upper_tail(hits: Codes, sizes: Codes, genes: int, drawn: int) -> Floats:
    """P(so many hits or more). Thousands of terms share a few hundred pairs of counts."""
    p, some = np.ones(len(hits)), hits > 0
    pairs, which = np.unique([hits[some], sizes[some]], axis=1, return_inverse=True)
    p[some] = np.minimum(stats.hypergeom.sf(pairs[0] - 1, genes, pairs[1], drawn), 1)[which]
    return p
