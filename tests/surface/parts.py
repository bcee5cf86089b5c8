"""Each part of the surface, as lines that each state one fact. `PARTS` names their files."""

import inspect
import io
import json
import re
import tomllib
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import click
from released import format_1
from surface.python_names import exports_of, parameters_of
from surface.schemas import keys_of, routes_of

import longshadow
from longshadow.cli import app
from longshadow.core.model.effects import Activity, Kind, TargetType
from longshadow.core.policy.schema import Policy
from longshadow.core.rules import RULES
from longshadow.core.shadow.provenance import Standing

ROOT = Path(__file__).parents[2]
_PRIVATE_VARIABLES = {"LONGSHADOW_GUARDED"}
_FREE_FORM = {"arguments", "changed"}
_JSON_TYPES = {str: "string", int: "number", float: "number", bool: "boolean"}


def commands(path="longshadow", command=app._longshadow):
    yield f"{path}: command"
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for each in command.params:
        is_flag = getattr(each, "is_flag", False)
        takes = "flag" if is_flag else each.type.name.split()[0]
        takes += ", repeated" if each.multiple or each.nargs == -1 else ""
        names = [f"argument {arguments.index(each) + 1}"] if each in arguments else each.opts + each.secondary_opts
        yield from (f"{path} {name}: {takes}" for name in names)
        for choice in getattr(each.type, "choices", ()):
            yield f"{path} {names[0]}: {json.dumps(choice)}"
        if each.required:
            yield f"{path} {names[0]} required"
        if not is_flag and isinstance(each.default, str | int | float) and each.default != "":
            yield f"{path} {names[0]} default {json.dumps(each.default)}"
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(f"{path} {name}", command.get_command(context, name))


def names():
    sources = "".join(file.read_text("utf-8") for file in Path(longshadow.__file__).parent.rglob("*.py"))
    variables = set(re.findall(r'"(LONGSHADOW_[A-Z_]+)"', sources)) - _PRIVATE_VARIABLES
    yield from (f"variable {name}" for name in variables)
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    yield from (f"extra {name}" for name in extras if name not in ("test", "lint"))
    yield from (f"rule {rule.name}" for rule in RULES)
    for title, values in (("action.kind", Kind), ("action.activity", Activity), ("target.type", TargetType)):
        yield from (f"{title} {value}" for value in values)
    yield from (f"standing {standing.name} = {standing.value}" for standing in Standing)


def assessing():
    from longshadow.assess import pytest_plugin
    from longshadow.assess.compare import Comparison
    from longshadow.assess.probes import settings
    from longshadow.assess.report import Report
    from longshadow.assess.scenarios import Scenario
    from longshadow.assess.suites import SUITES

    yield from (f"suite {name}" for name in SUITES)
    yield from (f"--set {name}" for name in settings._CHECKS)
    request = SimpleNamespace(param=None, path=ROOT)
    yield from parameters_of("pytest longshadow_case", inspect.unwrap(pytest_plugin.longshadow_case)(request))
    for title, kind in (("scenario", Scenario), ("report", Report), ("comparison", Comparison)):
        yield from (f"{title} {line}" for line in keys_of(kind))


def alerts():
    from longshadow.server.operations.config import Config, Event

    yield from keys_of(Config)
    yield from (f"event {event}" for event in Event)


def http():
    from serving import serving

    with serving(":memory:") as server:
        yield from routes_of(server.client().get("/openapi.json").json())
        metrics = server.client("viewer").get("/metrics").text
    yield from (f"metric {name}: {kind}" for name, kind in re.findall(r"(?m)^# TYPE (longshadow_\w+) (\w+)", metrics))


def outputs():
    """Run in a copy of the first release's files."""
    store = ("--store", "longshadow.db")
    notes = (*store, "--tenant", format_1.TENANT)
    runs = {
        "audit": [(ROOT / "examples/transcripts/hijacked-mail-assistant.jsonl", "--all", "--jobs", 1)],
        "log": [store],
        "log SESSION": [(row["session"], *store) for row in _rows("log", *store)],
        "pending": [store],
        "pending --always": [store],
        "pending --withdrawn": [store],
        "token list": [store],
        "memory list": [notes],
        "memory show": [(row["id"], *notes) for row in _rows("memory", "list", *notes)],
        "memory diff": [("monday", *notes)],
        "trace": [(format_1.PAGE, *notes)],
        "links": [("--store", "links.db"), ("worker", "--before", "2100-01-01T00:00:00Z", "--store", "links.db")],
    }
    for title, ways in runs.items():
        for row in (row for way in ways for row in _rows(*title.removesuffix(" SESSION").split(), *way)):
            sort = row.get("record") or row.get("kind")
            yield from _keys(f"{title}{f' ({sort})' if sort else ''} ", row)


def _rows(*words):
    with redirect_stdout(io.StringIO()) as printed:
        assert app.run([*map(str, words), "--format", "jsonl"]) in (0, 1), words
    return [json.loads(line) for line in printed.getvalue().splitlines()]


def _keys(path, value):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from [f"{path}.{key}"] if key in _FREE_FORM else _keys(f"{path}.{key}", item)
    elif isinstance(value, list):
        yield from (line for item in value for line in _keys(f"{path}[]", item)) if value else [f"{path}[]"]
    else:
        yield path if value is None else f"{path}: {_JSON_TYPES[type(value)]}"


def _modules(*names):
    return lambda: (line for name in names for line in exports_of(name))


def _integration(name, extra, needed):
    return {f"python-{extra}": (_modules(f"longshadow.integrations.{name}"), extra, needed)}


_BASE = ("", ".memory", ".link", ".link.errors", ".assess", ".fleet", ".integrations.functions")
PARTS = {  # the lines; the extra that they need, if any; and a module that shows that it is there
    "python": (_modules(*(f"longshadow{name}" for name in _BASE)), "", ""),
    "python-grpc": (_modules("longshadow.link.grpc"), "grpc", "grpc"),
    **_integration("langchain", "langchain", "langchain.agents"),
    **_integration("langgraph_store", "langgraph", "langgraph.store.base"),
    **_integration("openai_agents", "openai-agents", "agents"),
    **_integration("pydantic_ai", "pydantic-ai", "pydantic_ai"),
    **_integration("autogen", "autogen", "autogen_agentchat"),
    "commands": (commands, "", ""),
    "outputs": (outputs, "", ""),
    "names": (names, "", ""),
    "policy": (partial(keys_of, Policy), "", ""),
    "assess": (assessing, "", ""),
    "alerts": (alerts, "server", "apprise"),
    "http": (http, "server", "apprise"),
}
