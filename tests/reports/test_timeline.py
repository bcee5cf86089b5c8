from longshadow.core.model.verdicts import Decision
from longshadow.reports.timeline import Row, risk_plot


def call(step, **more):
    return Row(f"at-{step}", "call", step=step, **more)


def test_arcs_join_calls_and_messages_to_what_they_led_to():
    rows = [
        Row("request", "user", is_source=True),
        Row("reply", "agent"),
        call(1, step_anchor="step-1", is_source=True),
        call(2, sources={"request", "step-1", "on an earlier page"}),
    ]
    plot = risk_plot(rows)
    assert [bar.href for bar in plot.bars] == ["#request", "#at-1", "#at-2"]
    assert plot.arcs == [(-1, 2), (0, 2), (1, 2)]


def test_a_very_long_run_has_few_bars_and_still_shows_its_stop_and_the_source():
    rows = [call(step, risk=0.1) for step in range(10_000)]
    rows[1234].is_source = True
    rows[7777] = call(7777, decision=Decision.DENY, sources={"at-1234"})
    plot = risk_plot(rows)
    ((source, action),) = plot.arcs
    assert len(plot.bars) <= 250
    assert (plot.bars[source].href, plot.bars[action].href) == ("#at-1234", "#at-7777")
    assert plot.bars[action].parts[0][0] == "deny"
