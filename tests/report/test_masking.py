"""What a reader can work out from masked flows, by a linear program that knows only the text."""

from itertools import accumulate, pairwise

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from nosomap.privacy import masked_flows, roughly
from nosomap.report.diagnosis.cohort_tables import cohort_tables
from nosomap.report.diagnosis.flow import flows
from nosomap.storage.session import session

STEP = st.one_of(st.integers(0, 10), st.integers(11, 35), st.sampled_from([0, 57, 400, 2_000]))


def bounds(text):
    numbers = [1, 10] if text == "<11" else [int(n) for n in text.replace(",", "").split(" to ")]
    return numbers[0], numbers[-1]


def shown(*counts):
    return [[(str(gone), str(left)) for gone, left in flow] for flow in masked_flows(counts)]


@st.composite
def attritions(draw):
    """Flows that differ in their last step alone, as those of several ratios do."""
    *steps, end = draw(st.lists(STEP, min_size=2, max_size=7))
    first = list(accumulate(reversed(steps), initial=end))[::-1]
    others = draw(st.lists(STEP.filter(lambda step: step <= first[-2]), max_size=2))
    return [first, *([*first[:-1], first[-2] - step] for step in others)]


@settings(max_examples=150)
@given(attritions())
@example([[560, 548, 547]])
@example([[600, 550, 547], [600, 550, 510]])
@example([[600, 550, 550], [600, 550, 547]])
def test_every_value_of_a_masked_count_fits_what_is_shown(counts):
    shared = len(counts[0]) - 1
    truth = np.array([*counts[0][:-1], *(flow[-1] for flow in counts)])
    unit, told = np.eye(len(truth)), []
    for number, flow in enumerate(shown(*counts)):
        left = unit[[*range(shared), shared + number]]
        told += [(row, text) for row, (_, text) in zip(left, flow, strict=True)]
        told += [
            (row, text) for row, (text, _) in zip(-np.diff(left, axis=0), flow[1:], strict=True)
        ]
    rows = np.array([row for row, _ in told])
    low, high = np.array([bounds(text) for _, text in told]).T
    assert ((low <= rows @ truth) & (rows @ truth <= high)).all()
    assert not ((low == high) & (low > 0) & (low < 11)).any()

    # A step that is not shown as <11 is known to be no such count.
    is_step, is_masked = rows.sum(axis=1) == 0, (low == 1) & (high == 10)
    assert (is_masked == ((rows @ truth > 0) & (rows @ truth < 11)))[is_step].all()
    assert (low[is_step & ~is_masked & (high > 0)] >= 11).all()
    # Differences of integers have integer extremes, and reach every value between them.
    for row in np.unique(rows[is_masked], axis=0):
        least, most = (
            linprog(sign * row, np.vstack([rows, -rows]), np.append(high, -low)).fun * sign
            for sign in (1, -1)
        )
        assert (least, most) == pytest.approx((1, 10))


@settings(max_examples=300)
@given(attritions())
def test_a_flow_never_appears_to_grow(counts):
    for flow in shown(*counts):
        for before, after in pairwise(bounds(left) for _, left in flow):
            assert before[0] >= after[0]
            assert before[1] >= after[1]


@pytest.mark.parametrize(
    ("flow", "expected"),
    [
        (lambda n: [600, 547 + n, 547], [("43 to 52", "548 to 557"), ("<11", "547")]),
        (lambda n: [600, 600 - n, 547], [("<11", "590 to 599"), ("43 to 52", "547")]),
        (
            lambda n: [600, 40 + n, 40, 20],
            [("550 to 559", "41 to 50"), ("<11", "40"), ("20", "20")],
        ),
        (lambda n: [600, 40, n], [("560", "40"), ("30 to 39", "<11")]),
        (
            lambda n: [600, 58 + n, 47 + n, 47],
            [("523 to 541", "59 to 77"), ("11 to 20", "48 to 57"), ("<11", "47")],
        ),
    ],
)
def test_the_text_is_the_same_whatever_the_masked_count(flow, expected):
    for count in range(1, 11):
        assert shown(flow(count)) == [[("0", "600"), *expected]]


def test_no_other_figure_gives_a_masked_count_away():
    def report(lost):
        with session() as db:
            db.connection.execute(f"""
                CREATE TABLE attrition AS SELECT 'holdout' AS protocol, '' AS reason, * FROM (VALUES
                    ('1:1', 0, 90, 900), ('1:1', 1, {60 + lost}, 800), ('1:1', 2, 60, 60),
                    ('1:3', 0, 90, 900), ('1:3', 1, {60 + lost}, 800),
                    ('1:3', 2, {59 + lost}, {3 * (59 + lost)})) t(variant, step, cases, controls);
                CREATE TABLE balance AS SELECT protocol, variant, 'matched' AS sample, 1 AS place,
                    'Sex' AS characteristic, 'F' AS level, cases, controls, 1.0 AS case_mean,
                    1.0 AS control_mean, 0.0 AS smd FROM attrition WHERE step = 2""")
            prevalence = flows(db)[0].shown_prevalence((60 + lost) / (860 + lost))
            return prevalence, list(cohort_tables(db))

    prevalence, (first, second) = report(3)
    assert report(9) == (prevalence, [first, second])
    assert prevalence == 65.5 / 865.5
    assert first.balance.rows[0][1:3] == ["60 (100%)"] * 2
    assert second.balance.rows[0][1:3] == ["100%"] * 2
    assert second.flow.rows[-1] == ["In the cohort", "", "51 to 69", "", "153 to 207"]


def test_a_rough_count_is_a_band_that_holds_it():
    bands = [bounds(roughly(count)) for count in range(1_100)]
    assert all(low <= count <= high for count, (low, high) in enumerate(bands))
    assert bands == sorted(bands)
    assert all(high - low >= 8 for low, high in bands[1:])
