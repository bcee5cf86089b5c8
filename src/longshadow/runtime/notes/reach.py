"""What a trace finds."""

from msgspec import Struct

from longshadow.core.shadow.records import source_node
from longshadow.runtime.notes.deeds import Deed


class Reading(Struct, frozen=True):
    """One source in one session."""

    session: str
    number: int
    step: int
    name: str
    subject: str
    withheld: bool

    @property
    def node(self) -> str:
        return source_node(self.session, self.number)


class Reach(Struct):
    what: str
    readings: list[Reading] = []
    notes: list[str] = []
    files: list[str] = []
    texts: list[str] = []
    """Summaries and sub-agents' reports, by their names in the lineage graph."""
    actions: list[Deed] = []
    outside: list[str] = []
    """The pages, files and peers that were traced as sources."""
    unsearched: list[str] = []
    """Sessions whose actions were not looked for, because the trace was told to read only so much of the log."""
    withheld: list[Reading] = []
    """Recalls that matched one of its notes and did not get it. Those sessions were not reached."""
    source: str = ""
    """`what`, in one spelling for all of its forms."""
    revoked_in: list[str] = []
    """The incidents in force that cover `what` itself."""
    unrevoked: int = 0
    """How many of its readings, notes, files and summaries no revocation covers."""

    @property
    def sessions(self) -> list[str]:
        acted = (deed.session for deed in self.actions)
        return list(dict.fromkeys([*(r.session for r in self.readings), *acted, *self.unsearched]))

    def __bool__(self) -> bool:
        return bool(self.readings or self.notes or self.files or self.texts or self.actions or self.unsearched)
