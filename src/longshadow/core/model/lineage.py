"""Where a piece of content came from, in a form that travels with it to another session or agent."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from longshadow.core.model.effects import Activity, Channel
from longshadow.core.model.verdicts import Evidence

EVERYONE = "*"
"""Among the users that a token speaks for: all of them, and the operator."""
Basis = Literal["operator", "user", "record", "made", "reply", "correspondent", "prose", "private", "order", "run"]
"""The role in which a term was seen; or that it stood in an `order`, which may be one to `run` something."""
TiedBy = Literal["value", "wording", "name", "guess"]


class Origin(Struct, frozen=True, omit_defaults=True):
    """One passage that the content draws on."""

    path: tuple[Evidence, ...]
    """The way it came: the first source, then each carrier."""
    node: str = ""
    """The source in the writer's session, as the lineage graph names it."""
    channel: Channel = Channel.DOCUMENT
    orders: frozenset[Activity] = frozenset()
    hostile: bool = False
    doubted: bool = False
    amount: float = 0.0
    # The rest are keyed hashes of what a user would say to point at it. They mean nothing to another store.
    pointing: int = 0
    handles: tuple[int, ...] = ()
    people: tuple[int, ...] = ()
    about: tuple[int, ...] = ()
    title: tuple[int, ...] = ()
    sender: int = 0
    incidental: bool = False
    """It shares only what any two texts might. It bounds those terms' standing, and the content did not come of it."""


class Tie(Struct, frozen=True, array_like=True):
    """Why content is put down to a source."""

    node: str
    by: TiedBy
    keys: tuple[int, ...]
    """Of the words and terms that they share, which outlive a redaction only as these hashes."""


class Claim(Struct, frozen=True, array_like=True):
    """How the writer had seen one term of the content."""

    term: str
    basis: Basis
    origin: int = -1
    """An index into the origins; -1 for what a person said."""


class Brief(Struct, frozen=True, omit_defaults=True):
    """What the writer's user asked for and ruled out."""

    asked: frozenset[Activity] = frozenset()
    verbs: frozenset[str] = frozenset()
    ruled_out: tuple[str, ...] = ()


class TokenReach(Struct, frozen=True, omit_defaults=True):
    """Whose sessions go by what an agent's token reported. Its holder could have made all of it up."""

    agent: str
    user: str | None = None
    """Also this person's, with any agent, since an admin lets the token speak for them."""


def narrowest(reaches: Iterable[TokenReach | None], agent: str) -> TokenReach | None:
    """For what rests on several reports, each of which reaches this agent. None is no bound."""
    bounds = set(reaches) - {None}
    return TokenReach(agent) if len(bounds) > 1 else next(iter(bounds), None)


class Lineage(Struct, frozen=True, omit_defaults=True):
    untrusted: bool = True
    """False only if the writer had read nothing untrusted, or the content is its user's own words."""
    origins: tuple[Origin, ...] = ()
    """The likeliest to have steered the writer comes first."""
    claims: tuple[Claim, ...] = ()
    user: str = ""
    brief: Brief = Brief()
    reach: TokenReach | None = None

    @property
    def drawn_on(self) -> list[Origin]:
        return [origin for origin in self.origins if not origin.incidental]
