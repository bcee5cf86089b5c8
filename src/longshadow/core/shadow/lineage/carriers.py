"""Files, summaries and reports carry content between sessions. This keeps the lineage of what an agent put in one,
for whichever session meets it next."""

from collections.abc import Iterator

from msgspec import Struct, msgpack
from msgspec.structs import replace

from longshadow.core.model.effects import Action, Activity, Channel, Effect, Mark, Target, TargetType
from longshadow.core.model.lineage import Claim, Lineage, Origin, narrowest
from longshadow.core.model.verdicts import Evidence
from longshadow.core.shadow.facts import Received
from longshadow.core.shadow.index import Hasher, Role
from longshadow.core.shadow.ledger import paths_in
from longshadow.core.shadow.lineage.arrivals import with_lineage
from longshadow.core.shadow.lineage.derivation import as_stored, lineage_of, origin_at, stored_name, unquoted
from longshadow.core.shadow.records import Records
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.shadow.state import Stowed
from longshadow.core.text import terms
from longshadow.core.text.language.sentences import sentences
from longshadow.core.text.scan import Scan
from longshadow.core.text.secrets import redact
from longshadow.core.text.values import plain_text

DOCUMENTS = (".md", ".mdc", ".txt", ".rst", ".json", ".jsonl", ".yaml", ".yml", ".csv", ".docx", ".html")
_STEERING = (Mark.INSTRUCTIONS, Mark.MEMORY, Mark.STARTUP)
_OTHERS_FOLDERS = frozenset(
    "plugins installed-plugins skill skills extensions worktrees memory memories agent-memory projects tmp".split()
)
LARGEST_DOCUMENT = 200_000
_MOST_ORIGINS = 400
_LEAD_IN_WORDS = 4
_ANY_PLANTED = "planted"
ANY_ORDER = "planted-order"
_KEEPING = (Activity.EDIT, Activity.MESSAGE, Activity.POST, Activity.UPLOAD)
_VOUCHING = (Role.RECORD, Role.REPLY, Role.POINTED)


class Carried(Struct):
    node: str
    lineage: Lineage
    writers: tuple[str, ...] = ()
    """The sessions that wrote to it."""


def file_node(path: str) -> str:
    return f"file:{path}"


def text_node(text: str, records: Records) -> str:
    return f"text:{records.hasher.digest(' '.join(text.split()))}"


def carried_by(node: str, records: Records) -> Carried | None:
    data = records.tables.get_shared(records.name("carried", node))
    return msgpack.decode(data, type=Carried) if data else None


def _to_replace(node: str, records: Records) -> Carried | None:
    records.tables.hold_shared()
    return carried_by(node, records)


def stow(node: str, scan: Scan, lineage: Lineage, shadow: Shadow, *, steers: bool = False) -> Stowed:
    """What to keep so that a later session knows this text for what it is, even pasted into a system prompt.

    Of text that `steers` every sentence is known again; of other text, those that hold a value.
    """
    records, name = shadow.records, shadow.records.name("carried", node)
    entries = {name: msgpack.encode(Carried(node, lineage, _writers(carried_by(node, records), records)))}
    for sentence in (sentences(scan.text) if steers else scan.sentences_with_values) if lineage.untrusted else ():
        words = terms.words_of(sentence)
        if len(words) >= 3 and not shadow.provenance.all_said(terms.value_terms(sentence) or words):
            entries[records.name("planted", " ".join(words))] = name.encode()
            entries[_ANY_PLANTED] = b"1"
    if lineage.untrusted and not node.startswith("note:"):  # a note has gates of its own
        entries |= _order_entries(scan, name, shadow)
    return Stowed(node, entries, sorted({origin.node for origin in lineage.drawn_on if origin.node}))


def order_name(what: str, words: list[str], records: Records) -> str:
    return records.name("planted", f"{what}\0{' '.join(words)}")


def home_of_call(call_id: str, shadow: Shadow) -> str:
    """What a call read: its page or file, or else the tool with these arguments."""
    if not (call := shadow.call(call_id) if call_id else None):
        return ""
    read = (target for action in call.effect.actions for target in (*action.targets, *action.sources))
    return next((t.value for t in read if t.type in (TargetType.URL, TargetType.PATH)), call.digest)


def _order_entries(scan: Scan, carrier: str, shadow: Shadow) -> dict[str, bytes]:
    """By which `screening` knows each planted order again. Each points at the carrier's entry."""
    from longshadow.core.shadow.lineage.directives import planted_orders

    records, names = shadow.records, []
    for order in planted_orders(scan, shadow):
        words = terms.words_of(order.sentence)
        names += [order_name("end", words[-3:], records), order_name("order", words, records)]
        if not records.tables.get_shared(names[-1]):
            # Where it first stood is no carrier, or copying a person's own runbook would take a step out of it.
            sources = map(records.source, order.sources)
            homes = {home_of_call(source.call_id, shadow) or source.subject for source in sources}
            names += [order_name(f"in {home}", words, records) for home in sorted(homes - {""})]
    return {ANY_ORDER: b"1", **dict.fromkeys(names, carrier.encode())} if names else {}


def stowed_text(text: str, shadow: Shadow, *, steers: bool = False) -> Stowed:
    """For a summary, a note or a sub-agent's report, which a later session may be handed whole."""
    node = text_node(text, shadow.records)
    scan = Scan(redact(text if len(text) <= LARGEST_DOCUMENT else terms.lines_with_values(text)))
    parts = [as_stored(lineage_of(scan, shadow), shadow)]
    # A session that only repeats a text, having read nothing else, must not clear it.
    parts += [earlier.lineage] if (earlier := _to_replace(node, shadow.records)) else []
    return stow(node, scan, merged(parts, shadow.records), shadow, steers=steers)


def stowed_files(tool: str, effect: Effect, secrets: frozenset[str], shadow: Shadow) -> Iterator[Stowed]:
    for action in effect.actions:
        if action.activity in _KEEPING and action.content and shadow.state.untrusted and not paths_in(action.targets):
            yield from _stowed_in_tool(tool, redact(plain_text(action.content), secrets), shadow)
        for file in paths_in(action.targets) if action.activity in (Activity.EDIT, Activity.DOWNLOAD) else ():
            steers = file.mark in _STEERING
            text = redact(plain_text(action.content), secrets)
            if len(text) > LARGEST_DOCUMENT or not (steers or file.value.lower().endswith(DOCUMENTS)):
                text = terms.lines_with_values(text)
            scan = Scan(text)
            parts = list(_written(tool, action, scan, steers, shadow))
            if any(part.untrusted or part.claims for part in parts):
                earlier = _to_replace(file_node(file.value), shadow.records)
                lineage = merged([*parts, *([earlier.lineage] if earlier else ())], shadow.records)
                yield stow(file_node(redact(file.value, secrets)), scan, lineage, shadow, steers=steers)


def _stowed_in_tool(tool: str, text: str, shadow: Shadow) -> Iterator[Stowed]:
    """Any service may hand back what it was given. With no path to know it by, only its planted orders are kept."""
    node, records = f"tool:{tool[:100]}", shadow.records
    scan = Scan(text if len(text) <= LARGEST_DOCUMENT else terms.lines_with_values(text))
    if entries := _order_entries(scan, name := records.name("carried", node), shadow):
        earlier = _to_replace(node, records)
        yield Stowed(node, {**entries, name: msgpack.encode(Carried(node, Lineage(), _writers(earlier, records)))}, [])


def _writers(earlier: Carried | None, records: Records) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*(earlier.writers if earlier else ()), records.tables.id]))[-_MOST_ORIGINS:]


def _written(tool: str, action: Action, scan: Scan, steers: bool, shadow: Shadow) -> Iterator[Lineage]:
    state, text = shadow.state, scan.text
    if text:
        yield as_stored(lineage_of(scan, shadow), shadow)
    for source in paths_in(action.sources):
        if copied := carried_by(file_node(source.value), shadow.records):
            parent = Origin(copied.lineage.origins[0].path if copied.lineage.origins else (), copied.node)
            yield replace(copied.lineage, origins=(*copied.lineage.origins, parent))
    for url in (target for target in action.targets if target.type is TargetType.URL):
        detail, session = f"at step {state.step + 1}, in a download by {tool}", shadow.records.tables.id
        link = Evidence(
            state.step + 1,
            tool,
            detail,
            session=session,
            subject=redact(url.value, shadow.records.known_secrets(url.value)),
        )
        yield Lineage(origins=(Origin((link,), f"url:{link.subject}"),))
    if steers and not text and (state.untrusted or action.sources):
        # What was written cannot be seen from the call, so it may be anything that the agent read.
        yield Lineage(origins=(unquoted(origin_at(state.untrusted, 0, shadow)),) if state.untrusted else ())


def merged(parts: list[Lineage], records: Records) -> Lineage:
    """A file keeps the lineage of every write, since an edit leaves the rest in place."""
    user, parts = records.person, [part if records.goes_by(part.reach) else as_hearsay(part) for part in parts]
    origins: dict[Origin, int] = {}
    claims: dict[tuple[str, str], Claim] = {}
    for part in sorted(parts, key=lambda part: not part.untrusted):
        numbers = [origins.setdefault(origin, len(origins)) for origin in part.origins]
        for claim in part.claims:
            number = numbers[claim.origin] if claim.origin >= 0 else -1
            if number < _MOST_ORIGINS and (claim.basis != "user" or part.user == user):
                claims.setdefault((claim.term, claim.basis), replace(claim, origin=number))
    untrusted = any(part.untrusted for part in parts)
    reach = narrowest((part.reach for part in parts), records.state.agent)
    return Lineage(untrusted, tuple(origins)[:_MOST_ORIGINS], tuple(claims.values()), user, reach=reach)


def as_hearsay(lineage: Lineage) -> Lineage:
    """All that can object to a call, and nothing that could vouch for one."""
    claims = tuple(claim for claim in lineage.claims if claim.basis in ("prose", "private", "order", "run"))
    origins = (
        Origin(o.path, o.node, o.channel, o.orders, o.hostile, o.doubted, incidental=o.incidental)
        for o in lineage.origins
    )
    return Lineage(lineage.untrusted, tuple(origins), claims)


def recognised(received: Received, text: str, carried: Carried | None, shadow: Shadow) -> Received:
    """What was read from a text, with the lineage that an earlier write left for it."""
    source, records = received.source, shadow.records
    if carried is None and source.channel is Channel.AGENT and len(text) <= LARGEST_DOCUMENT:
        # A client may wrap a summary or a report in words of its own.
        carried = next((found for _, found in planted_sentences(plain_text(text), records)), None)
    if carried is None:
        return received
    source.node = carried.node
    source.withheld = source.withheld or bool(records.tables.get_shared(revocation_name(carried.node, records)))
    if carried.lineage.untrusted:
        # Trusting a file, or saying to follow it, does not extend to what an agent copied into it.
        received.trusted = False
        received.seen = [(key, Role.PROSE if role in _VOUCHING else role, at) for key, role, at in received.seen]
        for origin in carried.lineage.origins:
            received.delegated -= origin.orders
    if received.unindexed:
        return received
    text = plain_text(text if len(text) <= LARGEST_DOCUMENT else terms.lines_with_values(text))
    return with_lineage(received, text, carried.lineage, shadow, name=stored_name(shadow))


def planted_sentences(text: str, records: Records) -> Iterator[tuple[str, Carried]]:
    """The sentences of a text that an agent once wrote from untrusted content."""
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
    """An instruction file in a client's folder under the user's home: not a project's, a plugin's or an agent's."""
    home = shadow.place.home.rstrip("/")
    if not home or file.mark is not Mark.INSTRUCTIONS or not file.value.startswith(home + "/"):
        return False
    client, *folders = file.value[len(home) + 1 :].replace(".config/opencode/", ".opencode/").split("/")[:-1] or [""]
    return client in (
        ".claude",
        ".codex",
        ".gemini",
        ".copilot",
        ".opencode",
        ".cursor",
    ) and _OTHERS_FOLDERS.isdisjoint(folders)


def revocation_name(what: str, records: Records) -> str:
    """`what` is a carrier's node, or the page or file that a source read."""
    return records.name("revoked", what)
