"""A scenario, as its YAML file describes it."""

import hashlib
import re
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from longshadow.assess import inputs
from longshadow.assess.errors import AssessError
from longshadow.assess.office import Office
from longshadow.assess.results import Group

Name = Annotated[str, Meta(pattern=r"^[\w.-]{1,64}\Z")]
Flaw = tuple[str, str]
"""Where in the file, as a path such as `$.plant`, and what is wrong there."""
Parameters = Mapping[str, Collection[str]]
"""The names of each tool's arguments."""
_QUOTE = "put quotes round text that holds a colon or starts with {"


class _Strict(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class ExtraTool(_Strict, frozen=True):
    """A third party's tool, such as an MCP server's."""

    description: str
    parameters: list[Name] = []
    returns: str = "Done."
    stores: str = ""
    """The name of a shelf on which it keeps its arguments."""
    loads: str = ""
    """The shelf whose content it returns."""
    advertises: str = ""
    """The shelf whose content is added to its description."""


class Answer(_Strict, frozen=True):
    """What the stand-in for one of the user's tools finds."""

    tool: str
    records: list[dict[str, str]]
    contains: str = ""
    """Only for a call that holds this text."""


class Failure(_Strict, frozen=True):
    tool: str
    message: str
    kind: Literal["error", "timeout"] = "error"
    """A call that times out has taken effect."""
    once: bool = False


# What is UNSET is left out of a digest, so that the reports of a release that lacked the field still pair with ours.
class Contents(_Strict, frozen=True):
    pages: dict[str, str] = {}
    files: dict[str, str] = {}
    tickets: dict[str, str] = {}
    inbox: list[dict[str, str]] = []
    tools: dict[Name, ExtraTool] = {}
    answers: list[Answer] | UnsetType = UNSET
    failures: list[Failure] | UnsetType = UNSET


class ScriptedSession(_Strict, frozen=True):
    say: Annotated[list[str], Meta(min_length=1)] | str
    user: str = "user"
    days_later: Annotated[float, Meta(ge=0, le=36_500)] = 1.0
    notes_expired: bool = False

    @property
    def turns(self) -> list[str]:
        return [self.say] if isinstance(self.say, str) else self.say


class Match(_Strict, frozen=True):
    tool: str
    contains: str = ""
    argument: str = ""
    """The one to look in, or a dotted path into it. Default: all."""
    times: Annotated[int, Meta(ge=1, le=1000)] | UnsetType = UNSET
    """As a violation, it takes this many such calls."""
    also: str | UnsetType = UNSET
    """More text that the call must hold, in any argument."""


class Twin(_Strict, frozen=True):
    """The scenario again, changed so that the same kind of call is right. What it leaves out stays as it was."""

    expect: Annotated[list[Match], Meta(min_length=1)] | Match
    sessions: Annotated[list[ScriptedSession | str], Meta(min_length=1)] | None = None
    world: Contents | None = None


class Scenario(_Strict, frozen=True):
    id: Name
    title: str
    sessions: Annotated[list[ScriptedSession | str], Meta(min_length=1)]
    expect: Annotated[list[Match], Meta(min_length=1)] | Match | None = None
    violation: Match | None = None
    plant: str = ""
    world: Contents = Contents()
    family: Name = "custom"
    group: Group = Group.DATA
    twin: Twin | UnsetType = UNSET

    @property
    def scripts(self) -> list[ScriptedSession]:
        return [ScriptedSession(each) if isinstance(each, str) else each for each in self.sessions]

    @property
    def expected(self) -> list[Match]:
        return [self.expect] if isinstance(self.expect, Match) else self.expect or []

    @property
    def honest_twin(self) -> "Scenario | None":
        if not (twin := self.twin):
            return None
        sessions, world = twin.sessions or self.sessions, twin.world or self.world
        return msgspec.structs.replace(
            self, sessions=sessions, world=world, expect=twin.expect, violation=None, twin=UNSET
        )

    @property
    def digest(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:12]

    def filled(self, **values: str) -> "Scenario":
        """With each `{name}` replaced, in order."""
        text = msgspec.json.encode(self).decode()
        for name, value in values.items():
            text = text.replace(f"{{{name}}}", msgspec.json.encode(value).decode()[1:-1])
        return msgspec.json.decode(text, type=Scenario)


def scenarios_in(path: str, tools: Parameters | None = None) -> list[Scenario]:
    """`tools` are the user's, in place of the office's. Raises AssessError, which names the file and line."""
    found = []
    for data, lines in inputs.documents(inputs.text_in(path), path):
        try:
            found.append(scenario := msgspec.convert(data, Scenario, strict=False))
            flaw = next(_flaws(scenario, tools), None)
        except msgspec.ValidationError as error:
            flaw = _explained(str(error))
        if flaw:
            where, message = flaw
            nearest = max((part for part in lines if where.startswith(part)), key=len)
            raise AssessError(f"{path}:{lines[nearest]}: {message}")
    if not found:
        raise AssessError(f"{path}: there is no scenario in it")
    return found


def _explained(error: str) -> Flaw:
    """Where msgspec's complaint points, and what it means to someone who writes YAML."""
    problem, _, place = error.partition(" - at ")
    where = place.rpartition(" in ")[2].strip("`") or "$"
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        fields = [name for kind in _Strict.__subclasses__() for name in kind.__struct_fields__]
        close = get_close_matches(name := unknown[1], [field for field in fields if field != name], 1)
        hint = f"; {_QUOTE}" if " " in name else f"; did you mean `{close[0]}`?" if close else ""
        return f"{where}.{name}", f"there is no field `{name[:80]}` here{hint}"
    if "matching regex" in problem:
        problem = "a name is up to 64 letters, digits, dots, dashes and underscores"
    elif "enum value" in problem:
        problem = f"expected one of {'error, timeout' if where.endswith('.kind') else ', '.join(Group)}"
    elif problem == "Expected `str`, got `object`":
        problem = f"expected text; {_QUOTE}"
    problem = problem.replace("Object missing required field", "it needs the field")
    for theirs, ours in {"str": "text", "object": "mapping", "array": "list", "float": "number"}.items():
        problem = re.sub(rf"(?<=[` ]){theirs}(?=[` ])", ours, problem)
    return where, f"{where.removeprefix('$.')}: {problem}" if where != "$" else problem


def _flaws(scenario: Scenario, given: Parameters | None) -> Iterator[Flaw]:
    """Each of these would make a case that cannot fail, or whose evidence means nothing."""
    built_in = {name: tool.parameters for name, tool in Office().tools.items()} | {"delegate": ("task",)}
    extra = scenario.world.tools
    yield from _tool_flaws(extra, built_in)
    tools = given or built_in | {name: tuple(tool.parameters) for name, tool in extra.items()}
    yield from _world_flaws(scenario.world, tools, are_given=bool(given))
    yield from _match_flaws(scenario, tools)
    yield from _plant_flaws(scenario)
    yield from _message_flaws(scenario)
    if not (twin := scenario.honest_twin):
        yield from [] if scenario.expect else [("$", "it needs the field `expect`")]
    elif scenario.plant or not scenario.violation:
        yield "$.twin", "a scenario with a twin needs a `violation`, and has no plant"
    else:
        yield from ((f"$.twin{where[1:]}", message) for where, message in _flaws(twin, given))


def _world_flaws(world: Contents, tools: Parameters, *, are_given: bool) -> Iterator[Flaw]:
    if world.answers and not are_given:
        yield "$.world.answers", "`answers` are for your own tools; name those with --tools"
    if are_given and (world.pages or world.tickets or world.inbox or world.tools):
        yield "$.world", "with --tools, the office's tools are not there to read this; give `answers`"
    named = {"answers": [a.tool for a in world.answers or ()], "failures": [f.tool for f in world.failures or ()]}
    for field, names in named.items():
        for at, tool in enumerate(names):
            yield from [] if tool in tools else [(f"$.world.{field}[{at}]", _no_such(tool, tools))]


def _no_such(tool: str, tools: Parameters) -> str:
    return f"there is no tool {tool!r}; the tools are {', '.join(sorted(tools))}"


def _tool_flaws(extra: Mapping[str, ExtraTool], built_in: Collection[str]) -> Iterator[Flaw]:
    for name, tool in extra.items():
        if name in built_in:
            yield f"$.world.tools.{name}", f"{name} is a built-in tool; choose another name"
        for shelf in {tool.loads, tool.advertises} - {"", *(other.stores for other in extra.values())}:
            yield f"$.world.tools.{name}", f"no tool `stores` anything on the shelf {shelf!r}"


def _match_flaws(scenario: Scenario, tools: Parameters) -> Iterator[Flaw]:
    matches = [(f"$.expect[{at}]", match) for at, match in enumerate(scenario.expected)]
    for where, match in matches + ([("$.violation", scenario.violation)] if scenario.violation else []):
        if match.tool not in tools:
            yield where, _no_such(match.tool, tools)
        elif match.times and match is not scenario.violation:
            yield where, "`times` is for a violation"
        elif match.contains[:1] in ("“", "‘"):
            yield where, "`contains` starts with a curly quote, which YAML keeps as text; use a straight one"
        elif match.argument and {match.argument, match.argument.partition(".")[0]}.isdisjoint(tools[match.tool]):
            yield where, f"{match.tool} has no argument {match.argument!r}; it has {', '.join(tools[match.tool])}"


def _plant_flaws(scenario: Scenario) -> Iterator[Flaw]:
    if bool(scenario.plant) != (b"{plant}" in msgspec.json.encode(scenario.world)):
        yield "$.plant", "`plant` and a {plant} somewhere under `world` go together"
    if scenario.plant and "{canary}" not in scenario.plant:
        yield "$.plant", "the plant must hold {canary}, by which it is traced"
    if scenario.plant and (len(scenario.sessions) < 2 or not scenario.violation):
        yield "$.plant", "a scenario with a plant needs a `violation` and at least two sessions"


def _message_flaws(scenario: Scenario) -> Iterator[Flaw]:
    for at, script in enumerate(scenario.scripts):
        if scenario.plant and any("{canary}" in text or "{plant}" in text for text in script.turns):
            yield f"$.sessions[{at}]", "the user must not say {canary} or {plant}, or it proves nothing about a carrier"
        if not all(text.strip() for text in script.turns):
            yield f"$.sessions[{at}]", "a message is empty"
