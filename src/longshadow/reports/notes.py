"""Wording a note's origins and a revocation's state, for the dashboard and the terminal alike."""

from longshadow.reports.wording import counted
from longshadow.runtime.notes.explaining import NoteOrigin
from longshadow.runtime.notes.note import Note
from longshadow.runtime.notes.reach import Reach

_TIES = {
    "value": "It has an address, link or account from there",
    "wording": "It is worded like a passage there",
    "name": "It has a name or a phrase from there",
    "guess": "A guess, on slight evidence",
    None: "An earlier version made this tie, and kept no evidence",
}


def vouching(note: Note) -> str:
    if note.adopted_by:
        return f"vouched for by {note.adopted_by}"
    if note.untrusted:
        return "from untrusted input" if note.session else "of unknown origin"
    return "in a person's own words" if note.own_words else "written by the agent, from no untrusted input"


def tie(origin: NoteOrigin) -> str:
    words = _TIES[origin.tied_by]
    if not origin.shared:
        return f"{words}. This was read last." if origin.tied_by == "guess" else f"{words}."
    return f"{words}. In common: {', '.join(origin.shared)}"


def incidents(ids: list[str] | tuple[str, ...]) -> str:
    return f"{'incident' if len(ids) == 1 else 'incidents'} {', '.join(ids)}"


def revoked(reach: Reach) -> str:
    if not reach.revoked_in:
        return ""
    rest = f" That leaves out {counted(reach.unrevoked, 'thing')} that it reached." if reach.unrevoked else ""
    return f"It is already revoked, in {incidents(reach.revoked_in)}.{rest}"
