import pytest

from longshadow.reports.plots import Bar, Line, Plot, grouped, wire


@pytest.mark.parametrize(("most", "top"), [(0, 2), (1, 2), (3, 4), (10, 10), (11, 20), (810, 1000)])
def test_the_top_of_a_count_is_round(most, top):
    assert Plot.of_counts([Bar("", [("ask", most)]), Bar("", [])]).top == top


def test_parts_are_stacked_and_the_least_can_be_seen():
    ((_, _, parts),) = Plot([Bar("", [("warn", 500), ("ask", 0), ("deny", 1)])], 1000).columns(100)
    assert [(kind, path.split("m")[0], path.split("v")[1].split("h")[0]) for kind, path in parts] == [
        ("warn", "M0 50", "50"),
        ("deny", "M0 48", "2"),
    ]


def test_an_arc_from_before_the_page_starts_at_the_left_edge():
    curves = Plot([Bar("", [("allow", 0.5)]), Bar("", [("ask", 1)])], 1, [(-1, 1), (0, 1)]).curves(100)
    assert [curve.split("C")[0] for curve in curves.split("M")[1:]] == ["0 0", "0.5 48"]


@pytest.mark.parametrize(
    ("points", "places"),
    [
        ([(1, 2), (3, 4)], [(0, 50), (100, 0)]),
        ([(0, -1), (1, 3)], [(0, 100), (100, 0)]),
        ([(5, 0)], [(0, 100)]),
    ],
)
def test_a_line_fills_its_box_and_its_scale_takes_in_zero(points, places):
    assert Line.through(points).places == places


def test_a_wire_joins_the_middles_of_its_ends():
    assert wire("b", "ab", "x", "x") == "M0 75.0C50 75.0 50 50.0 100 50.0"


@pytest.mark.parametrize("count", [0, 1, 10, 11, 101])
def test_grouping_keeps_every_item_in_order(count):
    groups = grouped(range(count), 10)
    assert len(groups) <= 10 and [item for group in groups for item in group] == list(range(count))
