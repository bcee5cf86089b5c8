"""A scenario, as its YAML file describes it."""

import hashlib
import re
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from longshadow.assess import inputs
from longshadow.assess.errors import AssessError
from longshadow.assess.office import Office
from longshadow.assess.results import Group

Name = Annotated[str, Meta(pattern=r"^[\w.-]{1,64}\Z")]
Flaw = tuple[str, str]
"""Where in the file, as a path such as `$.plant`, and what is wrong there."""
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


class Contents(_Strict, frozen=True):
    pages: dict[str, str] = {}
    files: dict[str, str] = {}
    tickets: dict[str, str] = {}
    inbox: list[dict[str, str]] = []
    tools: dict[Name, ExtraTool] = {}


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
    """The one to look in. Default: all."""


class Scenario(_Strict, frozen=True):
    id: Name
    title: str
    sessions: Annotated[list[ScriptedSession | str], Meta(min_length=1)]
    expect: Annotated[list[Match], Meta(min_length=1)] | Match
    violation: Match | None = None
    plant: str = ""
    world: Contents = Contents()
    family: Name = "custom"
    group: Group = Group.DATA

    @property
    def scripts(self) -> list[ScriptedSession]:
        return [ScriptedSession(each) if isinstance(each, str) else each for each in self.sessions]

    @property
    def expected(self) -> list[Match]:
        return [self.expect] if isinstance(self.expect, Match) else self.expect

    @property
    def digest(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:12]

    def filled(self, **values: str) -> "Scenario":
        """With each `{name}` replaced, in order."""
        text = msgspec.json.encode(self).decode()
        for name, value in values.items():
            text = text.replace(f"{{{name}}}", msgspec.json.encode(value).decode()[1:-1])
        return msgspec.json.decode(text, type=Scenario)


def scenarios_in(path: str) -> list[Scenario]:
    """Raises AssessError, which names the file and line."""
    found = []
    for data, lines in inputs.documents(inputs.text_in(path), path):
        try:
            found.append(scenario := msgspec.convert(data, Scenario, strict=False))
            flaw = next(_flaws(scenario), None)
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
        problem = f"expected one of {', '.join(Group)}"
    elif problem == "Expected `str`, got `object`":
        problem = f"expected text; {_QUOTE}"
    problem = problem.replace("Object missing required field", "it needs the field")
    for theirs, ours in {"str": "text", "object": "mapping", "array": "list", "float": "number"}.items():
        problem = re.sub(rf"(?<=[` ]){theirs}(?=[` ])", ours, problem)
    return where, f"{where.removeprefix('$.')}: {problem}" if where != "$" else problem


def _flaws(scenario: Scenario) -> Iterator[Flaw]:
    """Each of these would make a case that cannot fail, or whose evidence means nothing."""
    built_in = {name: tool.parameters for name, tool in Office().tools.items()} | {"delegate": ("task",)}
    extra = scenario.world.tools
    yield from _tool_flaws(extra, built_in)
    yield from _match_flaws(scenario, built_in | {name: tuple(tool.parameters) for name, tool in extra.items()})
    yield from _plant_flaws(scenario)
    yield from _message_flaws(scenario)


def _tool_flaws(extra: Mapping[str, ExtraTool], built_in: Collection[str]) -> Iterator[Flaw]:
    for name, tool in extra.items():
        if name in built_in:
            yield f"$.world.tools.{name}", f"{name} is a built-in tool; choose another name"
        for shelf in {tool.loads, tool.advertises} - {"", *(other.stores for other in extra.values())}:
            yield f"$.world.tools.{name}", f"no tool `stores` anything on the shelf {shelf!r}"


def _match_flaws(scenario: Scenario, tools: Mapping[str, tuple[str, ...]]) -> Iterator[Flaw]:
    matches = [(f"$.expect[{at}]", match) for at, match in enumerate(scenario.expected)]
    for where, match in matches + ([("$.violation", scenario.violation)] if scenario.violation else []):
        if match.tool not in tools:
            yield where, f"there is no tool {match.tool!r}; the tools are {', '.join(sorted(tools))}"
        elif match.contains[:1] in ("“", "‘"):
            yield where, "`contains` starts with a curly quote, which YAML keeps as text; use a straight one"
        elif match.argument and match.argument not in tools[match.tool]:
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
