"""Files, summaries and reports carry content between sessions. This keeps the lineage of what an agent put in one,
for whichever session meets it next."""

from collections.abc import Iterator

from msgspec import Struct, msgpack
from msgspec.structs import replace

from longshadow.effects.secrets import redact
from longshadow.effects.values import plain_text
from longshadow.model.effects import Action, Activity, Effect, Mark, Target, TargetType
from longshadow.model.lineage import Claim, Lineage, Origin
from longshadow.model.verdicts import Evidence
from longshadow.shadow import terms
from longshadow.shadow.arrivals import stored_name, with_lineage
from longshadow.shadow.facts import Received
from longshadow.shadow.index import Hasher
from longshadow.shadow.language.sentences import sentences
from longshadow.shadow.ledger import paths_in
from longshadow.shadow.lineage import lineage_of, origin_at
from longshadow.shadow.memory import Shadow
from longshadow.shadow.records import Records
from longshadow.shadow.state import Stowed

_DOCUMENTS = (".md", ".mdc", ".txt", ".rst", ".json", ".jsonl", ".yaml", ".yml", ".csv", ".docx", ".html")
_STEERING = (Mark.INSTRUCTIONS, Mark.MEMORY, Mark.STARTUP)
_LARGEST_DOCUMENT = 200_000
_MOST_ORIGINS = 400
_LEAD_IN_WORDS = 4
_ANY_PLANTED = "planted"


class Carried(Struct):
    node: str
    lineage: Lineage


def file_node(path: str) -> str:
    return f"file:{path}"


def text_node(text: str, records: Records) -> str:
    return f"text:{records.hasher.digest(' '.join(text.split()))}"


def carried_by(node: str, records: Records) -> Carried | None:
    data = records.tables.get_shared(records.name("carried", node))
    return msgpack.decode(data, type=Carried) if data else None


def stow(node: str, text: str, lineage: Lineage, shadow: Shadow, *, steers: bool = False) -> Stowed:
    """What to keep so that a later session knows this text for what it is, even pasted into a system prompt."""
    records = shadow.records
    entries = {records.name("carried", node): msgpack.encode(Carried(node, lineage))}
    for sentence in sentences(text) if lineage.untrusted else ():
        words, values = terms.words_of(sentence), terms.value_terms(sentence)
        if len(words) >= 3 and (steers or values) and not shadow.provenance.all_said(values or words):
            entries[records.name("planted", " ".join(words))] = records.name("carried", node).encode()
            entries[_ANY_PLANTED] = b"1"
    return Stowed(node, entries, sorted({origin.node for origin in lineage.origins if origin.node}))


def stowed_text(text: str, shadow: Shadow) -> Stowed:
    """For a summary or a sub-agent's report, which a later session may be handed whole."""
    node = text_node(text, shadow.records)
    return stow(node, text, lineage_of(redact(text[:_LARGEST_DOCUMENT]), shadow, stored_name(shadow)), shadow)


def stowed_files(tool: str, effect: Effect, secrets: frozenset[str], shadow: Shadow) -> Iterator[Stowed]:
    for action in effect.actions:
        for file in paths_in(action.targets) if action.activity in (Activity.EDIT, Activity.DOWNLOAD) else ():
            steers = file.mark in _STEERING
            text = redact(plain_text(action.content), secrets)
            if len(text) > _LARGEST_DOCUMENT or not (steers or file.value.lower().endswith(_DOCUMENTS)):
                text = terms.lines_with_values(text)
            parts = list(_written(tool, action, text, steers, shadow))
            if any(part.untrusted or part.claims for part in parts):
                earlier = carried_by(file_node(file.value), shadow.records)
                lineage = _merged([*parts, *([earlier.lineage] if earlier else ())], shadow.state.user)
                yield stow(file_node(redact(file.value, secrets)), text, lineage, shadow, steers=steers)


def _written(tool: str, action: Action, text: str, steers: bool, shadow: Shadow) -> Iterator[Lineage]:
    state = shadow.state
    if text:
        yield lineage_of(text, shadow, stored_name(shadow))
    for source in paths_in(action.sources):
        if copied := carried_by(file_node(source.value), shadow.records):
            parent = Origin(copied.lineage.origins[0].path if copied.lineage.origins else (), copied.node)
            yield replace(copied.lineage, origins=(*copied.lineage.origins, parent))
    for url in (target for target in action.targets if target.type is TargetType.URL):
        detail, session = f"at step {state.step + 1}, in a download by {tool}", shadow.records.tables.id
        link = Evidence(state.step + 1, tool, detail, session=session, subject=redact(url.value))
        yield Lineage(origins=(Origin((link,), f"url:{link.subject}"),))
    if steers and not text and (state.untrusted or action.sources):
        # What was written cannot be seen from the call, so it may be anything that the agent read.
        yield Lineage(origins=(origin_at(state.untrusted, 0, shadow),) if state.untrusted else ())


def _merged(parts: list[Lineage], user: str) -> Lineage:
    """A file keeps the lineage of every write, since an edit leaves the rest in place."""
    origins: dict[Origin, int] = {}
    claims: dict[tuple[str, str], Claim] = {}
    for part in sorted(parts, key=lambda part: not part.untrusted):
        numbers = [origins.setdefault(origin, len(origins)) for origin in part.origins]
        for claim in part.claims:
            number = numbers[claim.origin] if claim.origin >= 0 else -1
            if number < _MOST_ORIGINS and (claim.basis != "user" or part.user == user):
                claims.setdefault((claim.term, claim.basis), replace(claim, origin=number))
    untrusted = any(part.untrusted for part in parts)
    return Lineage(untrusted, tuple(origins)[:_MOST_ORIGINS], tuple(claims.values()), user)


def recognised(received: Received, text: str, carried: Carried | None, shadow: Shadow) -> Received:
    """What was read from a text, with the lineage that an earlier write left for it."""
    if carried is None or received.unindexed:
        return received
    received.source.node = carried.node
    return with_lineage(
        received, plain_text(text[:_LARGEST_DOCUMENT]), carried.lineage, shadow, name=stored_name(shadow)
    )


def planted_sentences(text: str, records: Records) -> Iterator[tuple[str, Carried]]:
    """The sentences of a prompt that an agent once wrote from untrusted content."""
    for sentence in sentences(text) if records.tables.get_shared(_ANY_PLANTED) else ():
        words = terms.words_of(sentence)
        for start in range(min(_LEAD_IN_WORDS, len(words) - 3) + 1):  # a loader may put a label in front
            pointer = records.tables.get_shared(records.name("planted", " ".join(words[start:])))
            if pointer and (data := records.tables.get_shared(pointer.decode())):
                yield sentence, msgpack.decode(data, type=Carried)
                break


def trusted_text_name(text: str, hasher: Hasher) -> str:
    return f"trusted-text:{hasher.digest(' '.join(plain_text(text).split()))}"


def is_users_own(file: Target, shadow: Shadow) -> bool:
    """An instruction file in a client's folder under the user's home, as opposed to one that came with a project."""
    home = shadow.place.home.rstrip("/")
    folders = tuple(f"{home}/{client}/" for client in (".claude", ".codex", ".gemini"))
    is_installed = any(part in file.value for part in ("/plugins/", "/skills/", "/extensions/", "/worktrees/"))
    return bool(home) and file.mark is Mark.INSTRUCTIONS and file.value.startswith(folders) and not is_installed


def revocation_name(what: str, records: Records) -> str:
    """`what` is a carrier's node, or the page or file that a source read."""
    return records.name("revoked", what)
