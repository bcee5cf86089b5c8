"""Shadow memory: what one session knows."""

from msgspec import Struct
from msgspec.structs import replace

from longshadow.core.model.effects import Activity, Place
from longshadow.core.policy.schema import Policy, Profile
from longshadow.core.shadow.ledger import Ledger
from longshadow.core.shadow.provenance import Provenance
from longshadow.core.shadow.records import Records
from longshadow.core.shadow.state import CallRecord, Stowed
from longshadow.core.text.vocabulary import Vocabulary

DENIALS_TO_HALT = 6
LOST_TOOL = "lost-tool"
DISABLED_TOOL = "disabled-tool"
PAUSED = "paused for review"


class Declaration(Struct, omit_defaults=True):
    digest: str
    hint: Activity | None = None
    used_as: str = ""
    """The digest that the tool had when it first ran."""
    about: str = ""
    """The first sentence of its description, cut short and less secrets. A server may have written it."""
    unit: float = 0.0


class Shadow:
    """One session's memory, for the length of one transaction."""

    def __init__(self, records: Records, policy: Policy, vocabulary: Vocabulary, machine: Place, cwd: str = "") -> None:
        self.records, self.policy, self.vocabulary = records, policy, vocabulary
        self.state = state = records.state
        self.intent = state.intent
        self.place = replace(machine, root=state.root, cwd=cwd or state.root, home=state.home or machine.home)
        self.provenance = Provenance(records, policy.trust, self.place, vocabulary)
        self.ledger = Ledger(records, self.place)

    @property
    def profile(self) -> Profile:
        return self.state.profile_under(self.policy)

    @property
    def exposed(self) -> bool:
        """Whether anything untrusted can have steered the agent. The strict profile always assumes so."""
        return self.state.untrusted > 0 or self.profile is Profile.STRICT

    def call(self, call_id: str) -> CallRecord | None:
        return self.records.get(self.records.name("call", call_id), CallRecord)

    def declaration(self, tool: str) -> Declaration | None:
        return self.records.get(self.records.name("tool", tool), Declaration) if self.state.has_declarations else None

    def keep(self, stowed: Stowed | None) -> None:
        """Leave a carrier's lineage for later sessions."""
        if stowed:
            for name, value in stowed.entries.items():
                self.records.tables.put_shared(name, value)
            for parent in stowed.parents:
                self.records.tables.link(parent, stowed.node)
