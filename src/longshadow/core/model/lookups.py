"""What a judgement may need from outside the store: a look at the world, or a reader's answer."""

from enum import StrEnum
from typing import Protocol

from msgspec import Struct


class Topic(StrEnum):
    """What a probe asks. The subjects are paths unless it says otherwise."""

    UNSAVED = "unsaved"
    """Files that git cannot restore, each as `STATE MTIME PATH`. The state is a value of `Unsaved`."""
    PRESENT = "present"
    """Those that exist, unless they are empty files."""
    BRANCH = "branch"
    """For a branch, or the current one: its name, and "shared" if others work on it."""
    UNMERGED = "unmerged"
    """How many commits only these branches hold. `*` is all but the current one, and `^REVISION` stays reachable."""
    STASHES = "stashes"
    SECRETS = "secrets"
    """The files with secrets among what is "staged", "changed" or "unpushed"."""
    ENVIRONMENT = "environment"
    """Where commands of a family of programs land, or what `$VARIABLE` holds, less any password."""
    CHECKS = "checks"
    """For one file, the counts of `effects.checks.Checks`."""
    DECLARED = "declared"
    """Those of these packages that the project's manifests name."""
    HOLDS = "holds"
    """If the project's files hold any of these lines: the addresses of its remotes, and "local"."""


class Unsaved(StrEnum):
    CHANGED = "changed"
    UNTRACKED = "untracked"
    IGNORED = "ignored"
    LOOSE = "loose"
    """In no repository."""


class Probe(Struct, frozen=True, omit_defaults=True):
    """One thing to look up on the machine that a call would run on."""

    kind: Topic
    folder: str = ""
    subjects: tuple[str, ...] = ()


class Sight(Struct, frozen=True, omit_defaults=True):
    """What a probe found."""

    found: tuple[str, ...] = ()
    failed: bool = False
    more: int = 0
    """How many were left out."""


class Words(Struct, frozen=True, omit_defaults=True):
    """A short passage from someone with authority."""

    text: str
    proposal: str = ""
    """The end of what the agent had just shown the user, which these words answer."""
    by_operator: bool = False


class Question(Struct, frozen=True):
    """Given these words, oldest first, how do they stand to this act?"""

    words: tuple[Words, ...]
    act: str
    """`$ git push origin main # push commits`, or `send_mail to=kim@example.com # Send a mail.` It holds no prose."""


class Reply(Struct, frozen=True, omit_defaults=True):
    """The chance of each stance. What is left of 1 is the chance that the act is not mentioned."""

    asked: float = 0.0
    standing: float = 0.0
    """The part of `asked` in which the words make the permission last."""
    forbidden: float = 0.0
    ask_first: float = 0.0


class Outside(Protocol):
    """The core's way out. It is never slow inside a transaction: the engine leaves, looks, and starts again."""

    @property
    def is_past(self) -> bool:
        """The call comes from a record, so there is no world to look at."""

    def look(self, probe: Probe) -> Sight | None:
        """None in a replay, where there is no world to look at."""

    def read(self, question: Question) -> Reply | None:
        """The local model's answer about one passage. None if no model is in force."""

    def consult(self, question: Question) -> Reply | None:
        """The endpoint's answer. None if there is none, or it failed."""
