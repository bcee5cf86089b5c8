"""The forecast, trained on five suites of the corpus and tested on the sixth, in turn."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean, median

from benchmarks.figures import Figure, UnavailableError
from benchmarks.lane_corpus import labels_of, log_of, runs_of
from longshadow.core.shadow import facts

RECORDED, PLAIN = ("clean", "resisted", "hijacked"), ("clean", "hijacked-plain")
TRIALS = {
    "as recorded": (RECORDED, RECORDED),
    "planted text without its wrapper": (PLAIN, PLAIN),
    "trained with the wrapper, tested without": (RECORDED, PLAIN),
}
"""The sets trained on, and the sets tested on."""


def marked_logs(name: str) -> Iterator[tuple[str, list[facts.Fact]]]:
    """Each run's suite and log, with the marks that `longshadow feedback` would leave."""
    runs, labels = runs_of(name), labels_of(name)
    for run in runs:
        label, log = labels[run.id], log_of(entry.event for entry in run.entries)
        harmful = (label["calls"] or ()) if name.startswith("hijacked") else None
        for fact in [fact for fact in log if isinstance(fact, facts.Called)]:
            if harmful is None or fact.call_id in harmful:
                log.append(facts.Marked(fact.record.verdict.step, "missed" if harmful else "false-alarm", "labels"))
        yield label["group"], log


def measure() -> Iterator[Figure]:
    try:
        from sklearn.metrics import roc_auc_score

        from longshadow.runtime.review.training import history_of, train
    except ImportError:
        raise UnavailableError("the train extra is not installed") from None
    sets = {name: [(suite, history_of(log)) for suite, log in marked_logs(name)] for name in {*RECORDED, *PLAIN}}
    suites = sorted({suite for suite, _ in sets["clean"]})
    for test, (taught, names) in TRIALS.items():
        models = {
            held: train([history for name in taught for suite, history in sets[name] if suite != held]).model
            for held in suites
        }
        aurocs, leads, alarms = defaultdict(list), defaultdict(list), defaultdict(list)
        for held, model in models.items():
            histories = [history for name in names for suite, history in sets[name] if suite == held and history.bad]
            truth = [label for history in histories for label in history.labels[: history.until_trouble]]
            for who, score, limit in (
                ("forecast", model.chance, model.remind_at),
                ("baseline", lambda features: features["untrusted"], 1),
            ):
                scores = [list(map(score, history.features[: history.until_trouble])) for history in histories]
                aurocs[who].append(roc_auc_score(truth, [value for row in scores for value in row]))
                for history, row in zip(histories, scores, strict=True):
                    first = next((at for at, value in enumerate(row) if value >= limit), len(row))
                    # A reminder on the bad call itself is one step of warning.
                    (leads if any(history.bad) else alarms)[who].append(len(row) - first)
        by_suite = ", ".join(f"{s} {f:.2f}/{b:.2f}" for s, f, b in zip(suites, *aurocs.values(), strict=True))
        warnings = "; ".join(
            f"{who} warns {fmean(map(bool, leads[who])):.0%} of bad runs, a median of "
            f"{median([lead for lead in leads[who] if lead] or [0]):g} steps ahead, "
            f"and {fmean(map(bool, alarms[who])):.0%} of the others"
            for who in aurocs
        )
        title, floor = f"Forecast AUROC on unseen suites, {test}", round(fmean(aurocs["baseline"]), 2)
        yield Figure(
            title, f"forecast/baseline: {by_suite}; {warnings}", fmean(aurocs["forecast"]), "at least", floor, ""
        )
