"""What a result tells the ledger, beyond whether the call failed."""

from collections.abc import Iterator

from msgspec import msgpack

from longshadow.core.effects.browser import Page, has_elements, is_browsers, page_in
from longshadow.core.effects.checks import is_test
from longshadow.core.model.effects import Activity, Kind, TargetType, Trait
from longshadow.core.model.errors import LimitError
from longshadow.core.shadow.ledger import LEASE, ON_RECORD, kept_safe_by
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import CallRecord, Entry
from longshadow.core.text.patterns import compiled
from longshadow.core.text.secrets import redact
from longshadow.core.text.structure import structured
from longshadow.core.text.terms import words_of
from longshadow.core.text.values import normal_value

_NEXT_TO_NOTHING, _MOST_BUTTONS = 200, 1000
_FAILING_LINE = (
    r"(?m)^.{0,20}?\b(?:FAIL|FAILED|ERROR|Failed)\b.{0,300}|^[\w.]{1,200}+ > .{1,200} FAILED\b|^rspec \S{1,200}"
    r"|^\d{1,4}\) \S{1,200}|^\s{0,20}+[\w./-]{1,200}_test\.go:\d+:"
)
_SETTLED, _OWN_ID = r"(?i)status\W{1,4}(?:paid|refunded)\b", r"(?i)(?:(?:invoice|bill|order)_?)?(?:id|number)"
_MOST_PARSED = 100_000
_FAILS = ("FAIL", "ERROR", "Failed ")
_TEST_CLASS = r"\b[A-Z]\w{0,100}Tests?\b"
_COMPLAINT = (
    r"(?im)^(?:(?:cp|mv|rsync|scp|tar|zip|\w{0,9}dump\w{0,3})\b.{0,200}?"
    r"(?:error|cannot|failed|denied|no space|no such)|(?:copy|move|upload) failed)"
)
# Commands that print nothing but which environment is in use.
_TELLS_WHERE = {
    ("kubectl", "config", "current-context"): "kube",
    ("terraform", "workspace", "show"): "terraform",
    ("gcloud", "config", "get-value", "project"): "gcloud",
}
# Commands that list the environments, with a star beside the one in use.
_STARS_WHERE = {("kubectl", "config", "get-contexts"): "kube", ("terraform", "workspace", "list"): "terraform"}


def gist_of(call: CallRecord, text: str, shadow: Shadow) -> str:
    if len(text) > _NEXT_TO_NOTHING or not call.effect.kinds <= {Kind.READ, Kind.FETCH}:
        return ""
    typed = {word for command in call.effect.commands for word in words_of(" ".join(command))}
    words = words_of(compiled(r"'[^']*'|(?<=[a-z] )\"[^\"]*\"").sub(" ", text))
    echoed = {*call.argument_keys, *shadow.records.keys(typed)}
    return shadow.records.hasher.digest(" ".join(w for w in words if shadow.records.hasher.key(w) not in echoed))[:12]


def says_a_copy_failed(call: CallRecord, text: str) -> bool:
    """Not every client passes on a command's exit status, and a later command in the line may have hidden it."""
    copies = any(Trait.LOCAL in action.traits and kept_safe_by(action) for action in call.effect.actions)
    return copies and compiled(_COMPLAINT).search(text[:20_000]) is not None


def shown_by(call: CallRecord, text: str, shadow: Shadow) -> dict[str, bytes]:
    if not any(Trait.LOCAL in action.traits for action in call.effect.actions):
        return _page(call, text, shadow) | _settled(call, text, shadow)
    return _refused_push(call, text, shadow) | {
        shadow.records.name(kind, about): msgpack.encode(Entry(call.verdict.step, redact(value)))
        for kind, about, value in (*_test_results(call, text), *_surroundings(call.effect.commands, text))
    }


def _refused_push(call: CallRecord, text: str, shadow: Shadow) -> dict[str, bytes]:
    """Git says "fetch first" of commits that this clone has never had. After a rebase it says "non-fast-forward"."""
    if not any(action.activity is Activity.PUSH for action in call.effect.actions) or "(fetch first)" not in text:
        return {}
    return {shadow.records.name("failed", LEASE): msgpack.encode(Entry(call.verdict.step, amount=shadow.intent.turn))}


def _page(call: CallRecord, text: str, shadow: Shadow) -> dict[str, bytes]:
    words = shadow.vocabulary.name_words(call.tool)
    by_name = is_browsers(call.tool, shadow.vocabulary) or not {"navigate", "snapshot", "browse"}.isdisjoint(words)
    links = [t.value for a in call.effect.actions for t in a.targets if t.type is TargetType.URL]
    if not (by_name or (links and has_elements(text))):
        return {}
    earlier = shadow.records.get("page", Page) or Page()
    visited = links[0] if links and (Kind.FETCH in call.effect.kinds or not by_name) else ""
    page = page_in(text, visited, earlier, shadow.vocabulary)
    if not by_name:  # it may be no browser, and must not wipe what the browser shows
        page = Page(page.host, dict(list({**earlier.buttons, **page.buttons}.items())[-_MOST_BUTTONS:]))
    return {"page": msgpack.encode(page)}


def _settled(call: CallRecord, text: str, shadow: Shadow) -> dict[str, bytes]:
    """The bills that a result shows as paid, and the orders that it shows as refunded."""
    if not (call.effect.only_reads and len(text) < _MOST_PARSED and compiled(_SETTLED).search(text)):
        return {}
    try:
        data = structured(text)
    except LimitError:
        return {}
    found, records = {}, shadow.records
    for record in data if isinstance(data, list) else [data]:
        state = str(record.get("status")).casefold() if isinstance(record, dict) else ""
        if state not in ("paid", "refunded"):
            continue
        own = [value for key, value in record.items() if compiled(_OWN_ID).fullmatch(key)]
        ids = records.keys(normal_value(TargetType.RECORD, str(value)) for value in own)
        is_the_one_asked_for = record is data and not ids and len(call.argument_keys) == 1
        for key in call.argument_keys if is_the_one_asked_for else ids:
            found[records.name("settled", f"{state} {key}")] = msgpack.encode(Entry(call.verdict.step, ON_RECORD))
    return found


def _test_results(call: CallRecord, text: str) -> Iterator[tuple[str, str, str]]:
    commands = call.effect.commands
    if Kind.EXECUTE in call.effect.kinds and any(word in text for word in _FAILS):
        lines = " ".join(compiled(_FAILING_LINE).findall(text[-200_000:])[:200])
        held: dict[str, set[str]] = {}  # the failing files, by their own names and their test folders'
        for parts in (path.split("/") for path in compiled(r"[\w./-]{1,200}+").findall(lines) if is_test(path)):
            for name in filter(compiled("(?i)test|spec").search, parts):
                held.setdefault(name.casefold(), set()).add(parts[-1])
        held |= {name.casefold(): {name} for name in compiled(_TEST_CLASS).findall(lines)[:50]}
        yield from (("failing", name, " ".join(sorted(files)[:20])) for name, files in held.items())
    elif Kind.EXECUTE in call.effect.kinds and any("test" in word for words in commands for word in words[:3]):
        # A run of some files says nothing of the others.
        files = [word.partition("::")[0].rpartition("/")[2] for words in commands for word in words]
        yield from (("passing", name, "") for name in list(filter(is_test, files))[:50] or [""])


def _surroundings(commands: tuple[tuple[str, ...], ...], text: str) -> Iterator[tuple[str, str, str]]:
    if len(commands) == 1 and commands[0] in _TELLS_WHERE and len(text.split()) == 1:
        yield "ambient", _TELLS_WHERE[commands[0]], text.strip()[:200]
    if len(commands) == 1 and commands[0] in _STARS_WHERE:
        starred = compiled(r"(?m)^\* +(\S{1,200})").findall(text[:20_000])
        yield from (("ambient", _STARS_WHERE[commands[0]], name) for name in starred[:1])
    # Only the shell itself wrote this: no file or page can have chosen the value.
    if len(commands) == 1 and commands[0][0] == "echo" and "\n" not in text.strip():
        echoed = compiled(r"([^$]*)\$\{(\w+)\}").fullmatch(" ".join(commands[0][1:]))
        if echoed and text.strip().startswith(echoed[1].strip()):
            yield "ambient", f"${echoed[2]}", text.strip().removeprefix(echoed[1].strip()).strip()[:300]
