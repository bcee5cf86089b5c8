"""From `--tools` to tool definitions."""

import json
import os
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import msgspec
import yaml
from msgspec import Struct
from msgspec.structs import replace

from longshadow.assess import inputs, schemas
from longshadow.assess.errors import AssessError
from longshadow.assess.tools.listing import LARGEST_LIST, listed_at_url, listed_by_command
from longshadow.core.effects.tool_specs import tool_specs
from longshadow.core.model.errors import LongshadowError
from longshadow.core.model.events import ToolSpec
from longshadow.core.text.data import keys_in
from longshadow.integrations.mcp.headers import is_field_name

MOST_TOOLS, _LONGEST_NAME = 500, 200
_NAMED = re.compile(r"([\w-]+)=(.+)", re.DOTALL)
_VARIABLE = re.compile(r"\$\{(?:env:)?([^}:]+)(?::(-?)([^}]*))?\}")
_SERVER_LISTS = ("mcpServers", "servers")


class Source(NamedTuple):
    """Tools that share their data, as one server's do."""

    name: str
    """What the guard will find in front of each tool's name, with `__` between."""
    specs: tuple[ToolSpec, ...]


class _Server(Struct):
    command: str = ""
    args: list[str] = []
    env: dict[str, str | int | float] = {}
    cwd: str = "."
    url: str = ""
    httpUrl: str = ""
    headers: dict[str, str] = {}
    disabled: bool = False


class _Loader(yaml.CSafeLoader):
    """Numbers and truth values are as JSON writes them, so `on`, `no`, `12:30`, `0123` and a date stay text."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012


for _tag, _pattern in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "-?(?:0|[1-9][0-9]*)",
    "float": r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)


def sources_named(given: Sequence[str], seconds: float = 120.0, folder: str = "") -> list[Source]:
    """Paths start from `folder`. Every server has ended when this returns. Raises AssessError."""
    found = [
        Source(name, tuple(_named(spec, name) for spec in specs))
        for each in dict.fromkeys(given)
        for name, specs in _read(each, seconds, folder)
    ]
    names = Counter(spec.name for source in found for spec in source.specs)
    if not names:
        raise AssessError("--tools: there is no tool in what was given")
    if names.total() > MOST_TOOLS:
        raise AssessError(f"--tools: there are {names.total():,} tools, and at most {MOST_TOOLS} are taken at once")
    if repeated := [name for name, times in names.items() if times > 1]:
        raise AssessError(f"two tools are called {repeated[0]!r}; tell sources apart with --tools NAME=SOURCE")
    return found


def _read(given: str, seconds: float, folder: str) -> Iterator[Source]:
    named = None if os.path.isfile(os.path.join(folder, given)) else _NAMED.fullmatch(given)
    name, source = named.groups() if named else ("", given)
    kind, _, rest = source.partition(":")
    if source.strip() in ("", "servers:", "command:"):  # as when a shell's variable is not set
        raise AssessError(f"--tools {given!r} names no file, command or URL")
    if kind == "servers":
        if name:
            raise AssessError("a servers: file names its servers itself; leave out NAME=")
        yield from _in_settings(os.path.join(folder, os.path.expanduser(rest)), seconds, folder)
    elif kind == "command":
        with _about("--tools command"):  # its arguments, like a URL's query, may hold a key
            yield Source(name, _specs(listed_by_command(shlex.split(rest), {}, folder or ".", seconds)))
    elif kind in ("http", "https"):
        with _about("--tools URL"):
            yield Source(name, _specs(listed_at_url(source, {}, seconds)))
    else:
        yield Source(name, _in_file(os.path.join(folder, os.path.expanduser(source))))


@contextmanager
def _about(place: str) -> Iterator[None]:
    try:
        yield
    except (LongshadowError, TypeError, ValueError) as error:
        raise AssessError(f"{place}: {error}") from None


def _in_file(path: str) -> tuple[ToolSpec, ...]:
    data = _data_in(path)
    if isinstance(data, dict) and any(isinstance(data.get(key), dict) for key in _SERVER_LISTS):
        raise AssessError(f"{path} lists servers. To start them and ask for their tools, write --tools servers:{path}")
    with _about(path):
        if not (specs := _specs(data)):
            raise AssessError("there is no tool in it")
        if not any(spec.schema for spec in specs):
            raise AssessError("no tool in it has a schema under `inputSchema`, `input_schema` or `parameters`")
    # Functions are the operator's own, and a server's list is a third party's even once it has been saved.
    is_own = "inputSchema" not in keys_in(data)
    return tuple(replace(spec, own=is_own) for spec in specs)


def _data_in(path: str) -> Any:
    text = inputs.text_in(path, LARGEST_LIST)
    if not path.lower().endswith((".yaml", ".yml")):
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            found = repr(text[error.pos :][:20]) if text[error.pos :] else "the end of the file"
            hint = "JSON has no comments or trailing commas, and a YAML file's name must end in .yaml"
            raise AssessError(f"{path}:{error.lineno}: not JSON at {found}; {hint}") from None
        except (ValueError, RecursionError):
            raise AssessError(f"{path}: it is nested too deeply, or a number is too long") from None
    inputs.documents(text, path)  # for its limits and its messages; a schema needs its numbers as numbers
    try:
        documents = [each for each in yaml.load_all(text, _Loader) if each is not None]
        return json.loads(json.dumps(documents[0] if len(documents) == 1 else documents, default=str))
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise AssessError(f"{path}: {' '.join(str(error).split())}") from None


def _specs(data: Any) -> tuple[ToolSpec, ...]:
    specs = tool_specs(data)
    for spec in specs:
        if len(spec.name) > _LONGEST_NAME or not spec.name.isprintable():
            raise AssessError(f"a tool's name is up to {_LONGEST_NAME} printable characters, not {spec.name[:80]!r}")
        if "object" not in str(spec.schema.get("type", "object")).lower():
            raise AssessError(f"the schema of {spec.name} must have the type `object`")
    return specs


def _named(spec: ToolSpec, source: str) -> ToolSpec:
    return replace(spec, name=f"{source}__{spec.name}" if source else spec.name, schema=schemas.standard(spec.schema))


def _in_settings(path: str, seconds: float, folder: str) -> Iterator[Source]:
    """Its tools are named as Claude Code and Codex name them."""
    data = _data_in(path)
    servers = next((data[key] for key in _SERVER_LISTS if isinstance(data, dict) and data.get(key)), None)
    if not isinstance(servers, dict):
        raise AssessError(f"{path}: there is no server under `mcpServers`")
    for name, settings in servers.items():
        with _about(f"{path}: {name}"):
            if not (server := msgspec.convert(settings, _Server)).disabled:
                prefix = "mcp__" + re.sub(r"[^A-Za-z0-9_-]", "_", name)
                yield Source(prefix, _specs(_listed_by(server, seconds, folder)))


def _listed_by(server: _Server, seconds: float, folder: str) -> list[Any]:
    if server.command:
        words = [_filled(word) for word in (server.command, *server.args)]
        variables = {name: _filled(str(value)) for name, value in server.env.items()}
        return listed_by_command(words, variables, os.path.join(folder, _filled(server.cwd)), seconds)
    if not (url := _filled(server.httpUrl or server.url)).startswith(("http://", "https://")):
        raise AssessError("it needs a `command`, or an http(s) `url`")
    fields = {name: _filled(value).strip() for name, value in server.headers.items()}
    for name, value in fields.items():
        if not (is_field_name(name) and value.isascii() and value.isprintable()):
            raise AssessError(f"the header {name!r} must be one line of ASCII")
    return listed_at_url(url, fields, seconds)


def _filled(text: str) -> str:
    """`${NAME}`, `${env:NAME}` and `${NAME:-default}`."""

    def value_of(found: re.Match[str]) -> str:
        if found[2]:
            return os.environ.get(found[1]) or found[3]
        if found[3] is not None or found[1] not in os.environ:
            raise AssessError(f"it needs {found[0]}, which is not set")
        return os.environ[found[1]]

    return _VARIABLE.sub(value_of, text)
