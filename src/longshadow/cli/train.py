"""`longshadow train`."""

import os
from contextlib import closing

import click

from longshadow.cli.options import existing_store, store_option
from longshadow.cli.terminal import as_json, say
from longshadow.reports.wording import counted
from longshadow.runtime.extras import require_extra
from longshadow.store import files, upkeep


@click.command("train")
@click.option("--output", "-o", metavar="FILE.json", help="Default: forecast.json in the state folder.")
@click.option("--tenant", default="", metavar="NAME", help="Learn from this tenant's sessions, not those with none.")
@store_option
def command(output: str | None, tenant: str, store: str | None) -> int:
    """Adapt the risk forecast to your log and your `feedback` marks.

    It starts from the shipped weights. Exits 1, and writes nothing, unless it beats them on sessions held out.
    """
    path = os.path.abspath(os.path.expanduser(output or os.path.join(files.state_folder(), "forecast.json")))
    if not path.lower().endswith(".json"):
        raise click.UsageError("the model is JSON, so --output must end in .json")
    require_extra("train", "training")
    from longshadow.runtime.review import forecast, training

    with closing(existing_store(store)) as database:
        logs = (upkeep.log_of(database, session) for session in upkeep.sessions(database, tenant))
        histories = [training.history_of(entry.fact for entry in log) for log in logs]
    trained = training.train(histories, forecast.load_model(True))
    calls, bad = sum(len(history.bad) for history in histories), sum(sum(history.bad) for history in histories)
    say(
        f"{counted(len(histories), 'session')}, {counted(calls, 'call')}, {bad:,} stopped or missed.",
        f"On sessions held out: AUROC {trained.auroc:.2f}, against {trained.prior_auroc:.2f} for the shipped weights.",
    )
    if not trained.beats_prior:
        say("That is not reliably better, so no model was written. forecast = true under [review] uses those weights.")
        return 1
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    files.write_whole(path, forecast.encoded(trained.model), private=False)
    troubled = sum(any(history.bad) for history in histories)
    say(
        f"A reminder would have come in time in {trained.warned:,} of the {troubled:,} sessions with such a call.",
        "Wrote the model. To use it, add to the policy:",
        "[review]",
        f"forecast = {as_json(path)}",
    )
    return 0
