"""Reading the files that users write."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from longshadow.assess.errors import AssessError
from longshadow.store.files import read_text

LARGEST_FILE = 1_000_000
_MOST_NODES, _MOST_CHARACTERS, _DEEPEST = 50_000, 5_000_000, 20


class Document(NamedTuple):
    data: Any
    lines: dict[str, int]
    """The line of each part, by a path such as `$.sessions[1].say`."""


def text_in(path: str, largest: int = LARGEST_FILE) -> str:
    return read_text(path, largest, AssessError)


def documents(text: str, source: str) -> list[Document]:
    """Each YAML document. Every scalar stays text, so `no` and `1.10` are what was typed."""
    try:
        depth = 0
        for event in yaml.parse(text, yaml.CBaseLoader):  # before composing, which recurses
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST and event.start_mark:
                raise AssessError(f"{source}:{event.start_mark.line + 1}: nested over {_DEEPEST} deep")
        nodes: Iterator[yaml.Node] = yaml.compose_all(text, yaml.CBaseLoader)
        builder = _Builder(source)
        return [builder.document(node) for node in nodes if node.value]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        began = f", {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        odd = text.count("\n", 0, text.find("\xa0")) + 1 if "\xa0" in text else 0
        hint = f"; line {odd} holds a no-break space, which is no space to YAML" if 0 < odd <= line else ""
        raise AssessError(f"{source}:{line}: {error.problem}{began}{hint}") from None
    except yaml.YAMLError as error:
        raise AssessError(f"{source}: {' '.join(str(error).split())}") from None


class _Builder:
    """Aliases are copied out, and count each time towards the limits."""

    def __init__(self, source: str) -> None:
        self._source, self._nodes, self._characters = source, 0, 0
        self._lines: dict[str, int] = {}

    def document(self, node: yaml.Node) -> Document:
        self._lines = {}
        return Document(self._build(node, 0, "$"), self._lines)

    def _build(self, node: yaml.Node, depth: int, path: str) -> Any:
        self._lines.setdefault(path, node.start_mark.line + 1)
        self._nodes += 1
        if self._nodes > _MOST_NODES or self._characters > _MOST_CHARACTERS or depth > _DEEPEST:
            raise self._error(node, "too large or too deep once its aliases are written out")
        if not node.tag.startswith("tag:yaml.org,2002:") or "python" in node.tag:
            raise self._error(node, f"the tag {node.tag} is not allowed")
        if isinstance(node, yaml.SequenceNode):
            return [self._build(item, depth + 1, f"{path}[{at}]") for at, item in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode):
            self._characters += len(node.value)
            return node.value
        built: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "a key must be text; put quotes round a value that starts with {")
            if key.value in built:
                raise self._error(key, f"{key.value!r} is given twice")
            inner = f"{path}.{key.value[:200]}"
            name = self._build(key, depth + 1, inner)
            built[name] = self._build(value, depth + 1, inner)
        return built

    def _error(self, node: yaml.Node, message: str) -> AssessError:
        return AssessError(f"{self._source}:{node.start_mark.line + 1}: {message}")
