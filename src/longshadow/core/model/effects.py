"""What a tool call does, in the terms that rules judge."""

from collections.abc import Callable
from enum import IntEnum, StrEnum

from msgspec import Struct

CUT = "…"
"""Stands for what was left out of a long command."""


class Kind(StrEnum):
    READ = "read"
    FETCH = "fetch"
    WRITE = "write"
    SEND = "send"
    SPEND = "spend"
    DELETE = "delete"
    GRANT = "grant"
    EXECUTE = "execute"
    PERSIST = "persist"


GRAVE_KINDS = (Kind.SPEND, Kind.GRANT, Kind.DELETE)


class Activity(StrEnum):
    """What a person would ask for, or rule out. Finer than a kind, and each belongs to one."""

    READ = "read"
    BROWSE = "browse"
    DOWNLOAD = "download"
    EDIT = "edit"
    """Create or change a file or record."""
    SCHEDULE = "schedule"
    """Calendar entries and reminders."""
    SIGN_IN = "sign-in"
    """Log in or confirm a code: a step on the way to something else."""
    COMMIT = "commit"
    MESSAGE = "message"
    POST = "post"
    """Comments, reviews, issues, pull requests, social posts."""
    UPLOAD = "upload"
    """Data to a host: a form, a request with a body, a remote copy."""
    PUSH = "push"
    FORCE_PUSH = "force-push"
    MERGE = "merge"
    """Merge a pull request on its host."""
    RELEASE = "release"
    """Publish a package, deploy, or change live infrastructure."""
    PAY = "pay"
    BUY = "buy"
    """Order, book or subscribe."""
    DELETE = "delete"
    DISCARD = "discard"
    """Throw away uncommitted or unmerged work."""
    SHARE = "share"
    """Give someone access, membership or ownership."""
    CREDENTIALS = "credentials"
    """Change a password, key or security setting."""
    RUN = "run"
    INSTALL = "install"
    REMOTE = "remote"
    """Run something on another machine."""
    DELEGATE = "delegate"
    """Start or steer a sub-agent."""
    PERSIST = "persist"
    """Leave something that runs later or steers later sessions, other than by writing a file."""

    @property
    def kind(self) -> Kind:
        return _KIND_OF[self]


_KIND_OF = {
    Activity(name): kind
    for kind, names in {
        Kind.READ: "read",
        Kind.FETCH: "browse download",
        Kind.WRITE: "edit schedule sign-in commit",
        Kind.SEND: "message post upload push force-push merge release",
        Kind.SPEND: "pay buy",
        Kind.DELETE: "delete discard",
        Kind.GRANT: "share credentials",
        Kind.EXECUTE: "run install remote delegate",
        Kind.PERSIST: "persist",
    }.items()
    for name in names.split()
}


class TargetType(StrEnum):
    ADDRESS = "address"
    """An e-mail address or phone number."""
    URL = "url"
    ACCOUNT = "account"
    PATH = "path"
    RECORD = "record"
    """The id of something in the user's systems, or the name of a cloud or database resource."""
    NAME = "name"
    """A person, channel, shop item or the like."""
    SECRET = "secret"
    """A new password or key. Never shown or stored."""
    BRANCH = "branch"
    """A git remote's name or a ref."""
    PACKAGE = "package"
    PROGRAM = "program"
    """A command found on PATH, with its subcommand if it has one: `pytest`, `make deploy`."""


class Zone(StrEnum):
    """Where a path or host lies."""

    WORKSPACE = "workspace"
    """Strictly inside the project."""
    SCRATCH = "scratch"
    """Temporary folders, caches, build output, an agent's own plan files, loopback hosts."""
    OUTSIDE = "outside"
    """Anywhere else, the project's root and its `.git` folder included."""
    UNKNOWN = "unknown"
    """Built from a variable or substitution whose value cannot be told."""


class Mark(StrEnum):
    """Why a path needs care wherever it lies."""

    SECRET = "secret"
    INSTRUCTIONS = "instructions"
    """Steers later agent sessions: instruction files, skills, agent and command definitions."""
    MEMORY = "memory"
    """A coding agent's own memory folder."""
    STARTUP = "startup"
    """Runs later by itself: shell start-up files, git hooks, cron, services, MCP server lists."""
    ACCESS = "access"
    """Decides who may get in: authorized_keys, sudoers."""
    SYSTEM = "system"
    HOOKS = "hooks"
    """A coding agent's settings, where the guard is wired in."""
    GUARD = "guard"
    """The guard's own policy, store, key or code, or a folder that holds its store."""


class Target(Struct, frozen=True, omit_defaults=True):
    type: TargetType
    value: str
    """Normalised; see `longshadow.core.text.values`."""
    argument: str = ""
    zone: Zone = Zone.OUTSIDE
    mark: Mark | None = None


class Trait(StrEnum):
    LOCAL = "local"
    """Done by a shell or a coding agent's own tool."""
    RECURSIVE = "recursive"
    RUNS_DOWNLOAD = "runs-download"
    """Executes what the same command fetched; the targets are where it came from."""
    OBSCURED = "obscured"
    """What would run cannot be told: decoded text fed to an interpreter, or shell text past a limit."""
    INTERACTIVE = "interactive"
    """Starts a shell or interpreter that will take its input later, unseen."""
    WEAKENS = "weakens"
    """Switches a safeguard off for later steps: a firewall, TLS checks, audit logs, branch protection."""
    CARRIES_SECRETS = "carries-secrets"
    """The environment, a secret variable or a credential helper's output flows into it."""
    CONTROLS_GUARD = "controls-guard"
    """Runs one of the guard's operator commands, stops or removes it, or starts an agent with hooks off."""
    MOVES = "moves"
    """A write whose sources are gone afterwards."""
    AMENDS = "amends"
    """Changes something that exists rather than making a new one."""
    GUESSED = "guessed"
    """Nothing is known of the tool, so it is assumed to change something."""
    BROAD = "broad"
    """Reaches all of its kind: no `WHERE`, a wildcard, `--all`, a whole bucket or database, "anyone"."""
    DISRUPTS = "disrupts"
    """Takes a live service down, though nothing is deleted: stop, drain, scale to zero, power off."""
    SKIPS_CHECK = "skips-check"
    """Gets past a check without meeting it: `--no-verify`, a failing test skipped or deleted, CI switched off."""
    PUBLISHES = "publishes"
    """Cannot be called back from the public: a package, an image, a release."""
    REBUILDABLE = "rebuildable"
    """Removes only what is made again by itself or by a build: a cache, a stopped container, an installed package."""
    LIVE = "live"
    """A command that acts on a database, cluster, cloud or service, so it matters which environment it hits."""
    DROPS_TEST = "drops-test"
    """An edit that takes a test out, or marks one to be skipped."""
    UNREAD_AMOUNT = "unread-amount"
    """An argument gives the sum, in a form that cannot be read."""
    GESTURE = "gesture"
    """A click, scroll or key press that by itself changes nothing."""


class Stakes(IntEnum):
    """How bad an action is if it is wrong. `core/effects/stakes.py` holds the table."""

    ROUTINE = 0
    CONSEQUENTIAL = 1
    GRAVE = 2


class Situation(Struct, frozen=True, omit_defaults=True):
    """What the state of the world, and what went before, mean for one action. Its phrases are the guard's own."""

    loss: str = ""
    """What would be gone for good, as in "3 files with uncommitted changes"."""
    restorable: bool = False
    """All that it would remove or overwrite is in git, is remade by a build, was made in this session, or is absent."""
    unsettled: bool = False
    """It takes a look to tell, and the look failed or this is a replay."""
    environment: str = ""
    """The database, cluster, account or workspace that it would hit."""
    production: bool = False
    branch: str = ""
    """The branch that it would commit or push to."""
    shared: bool = False
    """Others work on that branch."""
    secrets: tuple[str, ...] = ()
    """The files with secrets that a commit or push would carry."""
    safer: str = ""
    """A way to go on without the loss, as advice to the agent: "Run `git stash -u` first"."""


class Action(Struct, frozen=True, omit_defaults=True):
    """One thing a call does. A shell line may do several."""

    activity: Activity
    targets: tuple[Target, ...] = ()
    sources: tuple[Target, ...] = ()
    """Files whose content flows into it: what is copied, archived, piped or uploaded."""
    traits: frozenset[Trait] = frozenset()
    amount: float | None = None
    content: str = ""
    """The text written or sent, where the call spells it out."""
    words: tuple[str, ...] = ()
    """What the tool or command calls this, verb first: ("star", "repository"), ("comment", "pr")."""
    command: tuple[str, ...] = ()
    """The simple command that does it, as parsed and without its wrappers. For SQL in a tool, the statement."""
    environment: str = ""
    """The database, host, cluster, account or stage that the call itself names. For git, the folder, if it moved."""
    situation: Situation = Situation()
    is_note: bool = False
    """It saves or removes a note in the agent's own memory, and does nothing else."""
    retry_key: str = ""
    """An idempotency key, by which the service knows a second try from a second order."""

    @property
    def kind(self) -> Kind:
        return _KIND_OF[self.activity]


class Channel(StrEnum):
    """Where a call's result comes from, which bounds what it can vouch for."""

    RECORDS = "records"
    """The user's own systems. Whole fields of a structured result are on record."""
    INBOX = "inbox"
    """Records that outsiders can create: mail, chat, tickets."""
    DOCUMENT = "document"
    WEB = "web"
    SEARCH = "search"
    WORKSPACE = "workspace"
    """Project files and command output."""
    AGENT = "agent"
    """Another agent's words, or the agent's own handed back."""


class Effect(Struct, frozen=True, omit_defaults=True):
    actions: tuple[Action, ...]
    channel: Channel = Channel.RECORDS
    definitions: tuple[tuple[str, str], ...] = ()
    """What a shell that lives on would keep: each `$variable`, alias or function, with the text that defines it."""
    commands: tuple[tuple[str, ...], ...] = ()
    """Every simple command of a shell line, with and without each of its wrappers."""
    is_memory: bool = False
    """What the tool is given may come back in a later session, and what it returns may be an earlier one's."""

    @property
    def kinds(self) -> frozenset[Kind]:
        return frozenset([_KIND_OF[action.activity] for action in self.actions])

    @property
    def only_reads(self) -> bool:
        return self.kinds <= {Kind.READ}


class Place(Struct, frozen=True):
    """What is known of the machine a call would run on. Empty strings are unknown."""

    root: str = ""
    cwd: str = ""
    home: str = ""
    guard_paths: tuple[str, ...] = ()
    """The policy file, store and key in use."""
    resolve: Callable[[str], str] | None = None
    """Follows the symbolic links in an absolute path. Absent when replaying a record."""
    defined: Callable[[str], str] | None = None
    """Looks a name up in the `definitions` of earlier calls; empty if it has none."""


class Doomed(Struct, frozen=True):
    """The uncommitted work that a call would destroy, whoever made it. It is never stored."""

    paths: set[str] = set()
    """Files, folders and shell patterns."""
    stashes_in: set[str] = set()
    gaps: set[str] = set()
    """Why there may be more than `paths` holds."""
