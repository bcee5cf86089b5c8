from longshadow.reports.tables import table


def test_words_are_set_left_and_figures_right():
    rows = [("name", "n", "share"), ("a", "100", "5%")]
    assert list(table(rows)) == ["name  n    share", "a     100  5%"]
    assert list(table(rows, figures=True)) == ["name    n  share", "a     100     5%"]


def test_a_cell_is_measured_as_it_is_shown():
    assert list(table([("\x1b", "1"), ("ab", "2")])) == ["\\x1b  1", "ab    2"]


def test_an_overlong_cell_is_kept_whole_and_moves_no_other_line():
    assert list(table([("abcdef", "1"), ("a", "2")], widest=3)) == ["abcdef  1", "a    2"]
