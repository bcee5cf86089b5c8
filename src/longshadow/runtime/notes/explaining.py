"""What a person is told about one note, worked out by the code that decides for the agents."""

from msgspec import Struct
from msgspec.structs import replace

from longshadow.core.model.lineage import Origin, Tie, TiedBy
from longshadow.core.model.verdicts import Evidence
from longshadow.core.policy.schema import Memory, Space
from longshadow.core.shadow.index import Hasher
from longshadow.core.text.scan import Scan
from longshadow.core.text.terms import words_of
from longshadow.runtime.notes import gates, keys
from longshadow.runtime.notes.content import content_of, readable
from longshadow.runtime.notes.note import status_now
from longshadow.store.notes.model import GONE, Scope, Status, StoredNote
from longshadow.store.notes.tables import NoteTables


class NoteOrigin(Struct, frozen=True):
    path: tuple[Evidence, ...]
    """The first source, then each carrier."""
    tied_by: TiedBy | None
    """None if the note is older than the keeping of this evidence."""
    shared: tuple[str, ...]
    """The values, names or words that the note has from there."""


class NoteChoice(Struct, frozen=True):
    """What releasing or sharing a note would do now."""

    refusal: str = ""
    replaces: tuple[str, ...] = ()
    """The notes that would lose their key to it."""


class Explanation(Struct, frozen=True):
    origins: list[NoteOrigin]
    """Each source whose revocation would withhold it, the likeliest first."""
    readers: str
    """Who can recall it now."""
    readers_if_shared: str
    release: NoteChoice
    promote: NoteChoice


def explain(note: StoredNote, notes: NoteTables, policy: Memory, hasher: Hasher) -> Explanation:
    shared = replace(note, details=replace(note.details, state=replace(note.state, scope=Scope.SHARED)))
    promoted = replace(shared, details=replace(shared.details, state=replace(shared.state, promoted_by="a person")))
    return Explanation(
        _origins(note, hasher),
        "nobody" if gates.at_recall(note, policy, notes.now) else _readers(note, notes, policy),
        _readers(promoted, notes, policy),
        _choice(against_release(note, notes), note, notes),
        _choice(against_sharing(note, policy, notes.now), shared, notes),
    )


def _choice(refusal: str, note: StoredNote, notes: NoteTables) -> NoteChoice:
    return (
        NoteChoice(refusal) if refusal else NoteChoice("", tuple(other.id for other in keys.displaced_by(notes, note)))
    )


def against_release(note: StoredNote, notes: NoteTables) -> str:
    if note.state.status in GONE:
        return f"it is {note.state.status}; only a rollback brings it back"
    if note.state.incidents:
        return f"it was revoked; restore incident {note.state.incidents[0]} instead"
    if (successor := keys.successor_of(notes, note)) and not keys.gives_way(successor, note):
        return f"the shared note {successor.id} has taken its key; quarantine that one first"
    return ""


def against_sharing(note: StoredNote, policy: Memory, now: float) -> str:
    status, reason = status_now(note, policy, now)
    return "" if status is Status.ACTIVE else f"it is {status}, because {reason}"


def _readers(note: StoredNote, notes: NoteTables, policy: Memory) -> str:
    allowed = policy.spaces.get(note.space, Space()).readers
    if gates.at_reuse(note, note.author, policy, notes):
        if allowed is not None and note.author not in allowed:
            return "nobody, since the policy does not let its author read this space"
        struck = ", since too many of its author's notes led to harm" if note.state.scope is Scope.SHARED else ""
        return f"only its author, for the same user{struck}"
    named = allowed if note.details.readers is None else (note.author, *note.details.readers)
    if named is None:
        return "every agent, for any user"
    agents = [name or "(unnamed)" for name in dict.fromkeys(named) if allowed is None or name in allowed]
    return f"{', '.join(agents)}, for any user" if agents else "nobody, since the policy lists none of its readers"


def _origins(note: StoredNote, hasher: Hasher) -> list[NoteOrigin]:
    text = readable(content_of(note), note.key)
    spelled = {hasher.key(term): term for term in (*Scan(text).terms, *words_of(text))}
    ties = {tie.node: tie for tie in note.details.ties}
    origins: dict[tuple[object, ...], Origin] = {}
    for origin in note.lineage.drawn_on if note.lineage else ():
        origins.setdefault((origin.node, *((link.session, link.step, link.subject) for link in origin.path)), origin)
    return [_origin(origin, ties.get(origin.node), spelled) for origin in origins.values()]


def _origin(origin: Origin, tie: Tie | None, spelled: dict[int, str]) -> NoteOrigin:
    terms = (spelled[key] for key in (tie.keys if tie else ()) if key in spelled)
    shared = dict.fromkeys(term.removeprefix("url:").removeprefix("print:").removeprefix("day:") for term in terms)
    return NoteOrigin(origin.path, tie.by if tie else None, tuple(shared))
