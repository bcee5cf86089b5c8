"""`longshadow log`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Any

import click
import msgspec

from longshadow.cli.answering import finding_lines, stored_session, tenant_option
from longshadow.cli.options import existing_store, format_option, store_option
from longshadow.cli.terminal import as_json, local_time, remark, say, say_json
from longshadow.core.model.verdicts import Decision, Finding
from longshadow.core.shadow import facts
from longshadow.core.text.secrets import mask
from longshadow.reports.evidence import outcome
from longshadow.reports.log_fields import fields_of
from longshadow.reports.wording import clipped, counted
from longshadow.runtime.fates import Fate, answer_in_words, fates_of
from longshadow.store import upkeep
from longshadow.store.database import Database

Row = dict[str, Any]
_LINE_CHARS = 300
_INDENT = " " * 21
# Where personal data can be. Ids and approvers' names stay whole: they are what a log is searched by.
_PERSONAL = frozenset("text arguments findings user cwd root subject objections opinion note".split())


@click.command("log")
@click.argument("session", required=False)
@format_option
@click.option("--unmasked", is_flag=True, help="Show addresses, accounts and phone numbers whole.")
@tenant_option
@store_option
def command(session: str | None, as_json: bool, unmasked: bool, tenant: str | None, store: str | None) -> None:
    """Show what happened in a session and why, and who approved what. With no SESSION, list the sessions."""
    with closing(existing_store(store)) as database:
        if session is None:
            _list(upkeep.sessions(database, tenant), as_json)
            return
        stored = stored_session(database, session, tenant)
        if stored.pruned:
            remark(f"note: retention has removed the first {counted(stored.pruned, 'event')}")
        fates = fates_of(database, stored.number, _asks(database, stored))
        rows = _rows(upkeep.log_of(database, stored), fates, (lambda value: value) if unmasked else _masked)
        if as_json:
            for row in rows:
                say_json(row)
        else:
            _print(rows)


def _list(sessions: list[upkeep.StoredSession], as_json: bool) -> None:
    for session in sessions:
        if as_json:
            times = {"created": session.created, "updated": session.updated}
            say_json({"session": session.id, "tenant": session.tenant, "events": session.length} | times)
        else:
            tenant = f" (tenant {session.tenant})" if session.tenant else ""
            say(f"{local_time(session.updated)}  {counted(session.length, 'event'):>14}  {session.id}{tenant}")
    if not sessions and not as_json:
        say("The store holds no session.")


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        masked: dict[str, Any] = {}
        for key, item in value.items():
            name = mask(key)
            while name in masked:  # two addresses may mask alike
                name += "*"
            masked[name] = item if key == "call_id" else _masked(item)
        return masked
    if isinstance(value, list | tuple):
        return list(map(_masked, value))
    if isinstance(value, str | int) and (text := mask(str(value))) != str(value):
        return text
    return value


def _rows(log: Iterable[upkeep.Logged], fates: dict[int, Fate], hide: Callable[[Any], Any]) -> Iterator[Row]:
    calls: dict[str, Row] = {}
    asks: dict[str, Row] = {}  # by request, as an agent may use a call's id again
    for entry in log:
        fact = entry.fact
        row = {"seq": entry.seq, "time": entry.time, "kind": type(fact).__name__.lower(), "actor": fact.actor}
        if isinstance(fact, facts.Called):
            calls[fact.call_id] = {"step": fact.record.verdict.step, "tool": fact.record.tool}
            asks[fact.record.verdict.request_id] = calls[fact.call_id]
        if isinstance(fact, facts.Called | facts.Returned | facts.Answered):
            row |= {"call_id": fact.call_id} | calls.get(fact.call_id, {"step": None, "tool": None})
        if isinstance(fact, facts.Answered):
            row |= (asks.get(fact.request_id, {}) if fact.request_id else {}) | {"outcome": answer_in_words(fact)}
        elif entry.seq in fates:
            row["outcome"] = str(fates[entry.seq])
        yield row | {name: hide(value) if name in _PERSONAL else value for name, value in fields_of(fact).items()}


def _asks(database: Database, session: upkeep.StoredSession) -> list[int]:
    calls = upkeep.log_of(database, session, kinds=("called",))
    return [each.seq for each in calls if isinstance(each.fact, facts.Called) and each.fact.record.verdict.request_id]


def _print(rows: Iterable[Row]) -> None:
    previous = ""
    for row in rows:
        is_description = previous == "declared" and row["kind"] == "received"
        previous = row["kind"]
        if row["kind"] == "used" or is_description or (row["kind"] == "indexed" and "source" not in row):
            continue
        actor = f"[{clipped(row['actor'], 40)}] " if row["actor"] else ""
        say(f"{local_time(row['time'])}  {actor}{clipped(_summary(row), _LINE_CHARS)}")
        say(*(_INDENT + line for line in finding_lines(msgspec.convert(row.get("findings", []), list[Finding]))))


def _summary(row: Row) -> str:
    text = as_json(row["text"]) if row.get("text") else ""
    call = (
        f"step {row['step']}, {clipped(row['tool'], 100)}" if row.get("step") and "tool" in row else "an unknown call"
    )
    match row["kind"]:
        case "called":
            request = f" (request {row['request_id']}: {row.get('outcome', 'new')})" if row["request_id"] else ""
            return f"{call}: {_outcome(row)}{request} {as_json(row['arguments'])}"
        case "returned":
            return f"{call}: {'failed' if row['failed'] else 'returned'} {text}".rstrip()
        case "answered":
            return f"{call}: {row['outcome']}"
        case "said":
            return f"{row['speaker']}: {text}"
        case "proposed":
            return f"agent: {text}"
        case "received" | "indexed":
            return " ".join(filter(None, (f"read {row['source']}", row["subject"], text)))
        case "resumed":
            return f"resumed by {row['by']}"
    details = (f"{name} {as_json(value)}" for name, value in list(row.items())[4:] if value and name != "findings")
    return f"{row['kind']} {', '.join(details)}".rstrip()


def _outcome(row: Row) -> str:
    return outcome(Decision(row["decision"]), (Decision(f["decision"]) for f in row["findings"]), row["enforced"])
