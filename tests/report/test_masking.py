"""What a reader can work out from masked flows, by a linear program that knows only the text."""

from itertools import accumulate, pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.optimize import linprog

from nosomap.privacy import is_small, masked_flows, roughly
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


def report(*flows_of_ratios):
    """The first flow, and each ratio's tables. A flow is its (cases, others) at each step."""
    rows = [
        str((f"1:{ratio}", step, *counts))
        for ratio, flow in enumerate(flows_of_ratios, 1)
        for step, counts in enumerate(flow)
    ]
    with session() as db:
        db.execute(f"""
            CREATE TABLE attrition AS SELECT 'holdout' AS protocol, '' AS reason, *
            FROM (VALUES {", ".join(rows)}) t(variant, step, cases, controls);
            CREATE TABLE balance AS SELECT protocol, variant, 'matched' AS sample, 1 AS place,
                'Sex' AS characteristic, 'F' AS level, cases, controls, 1.0 AS case_mean,
                1.0 AS control_mean, 0.0 AS smd FROM attrition WHERE step = 2""")
        return flows(db)[0], list(cohort_tables(db))


@pytest.mark.parametrize("lost", [2, 10])
def test_neither_another_ratio_nor_the_prevalence_gives_a_count_away(lost):
    shared = [(90, 900), (60 + lost, 800)]
    flow, (first, second) = report([*shared, (60, 60)], [*shared, (59 + lost, 2 * (59 + lost))])
    assert flow.shown_prevalence((60 + lost) / (860 + lost)) == 65.5 / 865.5
    assert flow.shown_prevalence(0.01) == 0.01
    assert first.balance.rows[0][1:3] == ["60 (100%)"] * 2
    assert second.balance.rows[0][1:3] == ["100%"] * 2
    assert second.flow.rows[-1] == ["In the cohort", "", "51 to 69", "", "102 to 138"]


@pytest.mark.parametrize("lost", [1, 10])
def test_the_datasets_size_does_not_give_a_count_away(lost):
    _, (tables,) = report([(60 + lost, 940 - lost), (60, 800), (60, 60)])
    assert [row[1:] for row in tables.flow.rows[:2]] == [
        ["", "61 to 70", "", "930 to 939"],
        ["<11", "60", "130 to 139", "800"],
    ]


def test_a_rough_count_is_a_band_that_holds_it():
    bands = [bounds(roughly(count)) for count in range(1_100)]
    assert all(low <= count <= high for count, (low, high) in enumerate(bands))
    assert bands == sorted(bands)
    assert all(high - low >= 8 for low, high in bands[1:])


@given(attritions(), st.data())
def test_both_arms_of_several_ratios_are_true_and_never_grow(cases, data):
    shared = len(cases[0]) - 1
    most = len(cases) * cases[0][-2]
    steps = data.draw(st.lists(STEP, min_size=shared, max_size=shared))
    others = list(accumulate(steps, initial=most))[:0:-1]
    attrition = [
        {"protocol": "holdout", "variant": f"1:{ratio}", "cases": left, "controls": controls}
        for ratio, flow in enumerate(cases, 1)
        for left, controls in zip(flow, [*others, ratio * flow[-1]], strict=True)
    ]
    for flow in flows(SimpleNamespace(records=lambda _: attrition)):
        for arm in ("cases", "controls"):
            left = [span for _, span in getattr(flow, arm)]
            for span, step in zip(left, flow.steps, strict=True):
                assert span.low <= step[arm] <= span.high
                assert span.width or not is_small(step[arm])
            assert all(a.low >= b.low and a.high >= b.high for a, b in pairwise(left))
