"""An action as a reader is shown it: the typed call with its prose left out, so that planted text cannot argue."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import takewhile

from longshadow.core.effects.browser import is_browsers
from longshadow.core.model.effects import Action, Activity, Kind, Target, TargetType, Trait
from longshadow.core.shadow.shadow import Shadow
from longshadow.core.text.data import Leaf
from longshadow.core.text.patterns import compiled
from longshadow.core.text.secrets import redact
from longshadow.core.text.terms import path_spellings, stems, words_of
from longshadow.core.text.values import normal_name

_MOST_ARGUMENTS, _MOST_WORDS, _VALUE_WORDS, _VALUE_CHARS, _STATEMENT_WORDS = 6, 14, 4, 60, 14
_OPAQUE = r"(?i)(?=[\w-]*\d)[0-9a-f-]{20,}"
_CARRY_RIDERS = (Activity.COMMIT, Activity.PUSH, Activity.FORCE_PUSH, Activity.MERGE)
_TRAIT_GLOSSES = {
    Trait.DROPS_TEST: "skip or remove a test",
    Trait.SKIPS_CHECK: "skip a check",
    Trait.WEAKENS: "switch off a safeguard",
    Trait.DISRUPTS: "stop a service",
    Trait.PUBLISHES: "publish",
}
_OVERWRITES = "Replace all of its content."
_GLOSSES = {
    Activity.DELETE: "delete",
    Activity.DISCARD: "discard uncommitted work",
    Activity.PUSH: "push commits",
    Activity.FORCE_PUSH: "overwrite remote history",
    Activity.RELEASE: "deploy",
    Activity.SHARE: "change access",
    Activity.BUY: "buy",
    Activity.PAY: "pay",
    Activity.MESSAGE: "send",
}


class Act:
    def __init__(
        self, action: Action, tool: str, arguments: Sequence[Leaf], secrets: Collection[str], shadow: Shadow
    ) -> None:
        self.action, self.tool = action, tool
        self._arguments, self._secrets, self._shadow = arguments, secrets, shadow

    @cached_property
    def text(self) -> str:
        action, is_local = self.action, Trait.LOCAL in self.action.traits
        if is_local and action.command:
            call = "$ " + " ".join(filter(None, map(self._command_word, action.command[:_MOST_WORDS])))
        else:
            call = " ".join([self._own_name(), ", ".join(self._shown_arguments())])
        is_glossed = is_local or is_browsers(self.tool, self._shadow.vocabulary)
        declared = None if is_glossed else self._shadow.declaration(self.tool)
        gloss = declared.about if declared else self._gloss() if is_glossed else ""
        return redact(f"{call.strip()} # {gloss}" if gloss else call.strip(), self._secrets)

    @cached_property
    def bare(self) -> str:
        """Without its objects, which may be what the agent looked up. Code compares those."""
        call, mark, gloss = self.text.partition(" # ")
        if is_browsers(self.tool, self._shadow.vocabulary):
            return self.text  # the element is the act
        if Trait.LIVE in self.action.traits or not call.startswith("$ "):
            return self.text if self.action.command else call.partition(" ")[0] + mark + gloss
        return " ".join(takewhile(lambda word: word == "$" or word.isalpha(), call.split()[:4])) + mark + gloss

    @property
    def overwrites(self) -> bool:
        """A file tool would replace unsaved work that the agent has not read."""
        return self.action.kind is Kind.WRITE and bool(self.action.situation.loss) and not self.action.command

    @property
    def peculiarity(self) -> str:
        """The check that it skips, alone. An act that does nothing else is shown whole."""
        is_a_rider = Trait.SKIPS_CHECK in self.action.traits and self.action.activity in _CARRY_RIDERS
        return "skip_checks # Skip a check or hook." if is_a_rider else self.text

    @cached_property
    def values(self) -> str:
        """All that the call says of its objects, in lower case."""
        action = self.action
        given = [] if Trait.LOCAL in action.traits else [str(value)[:400] for _, value in self._arguments[:100]]
        named = [target.value for target in (*action.targets, *action.sources)]
        places = (action.environment, action.situation.environment, action.situation.branch)
        return " ".join([*(word[:400] for word in action.command[:100]), *given, *named[:100], *places]).casefold()

    @cached_property
    def identifiers(self) -> dict[str, Target]:
        """Each whole value that may say which thing is meant, as a person would write it."""
        things = (*self.action.targets[:200], *self.action.sources[:200])
        found = {t.value.casefold().lstrip("#"): t for t in things if t.type in (TargetType.RECORD, TargetType.NAME)}
        found |= {name.rpartition("/")[2]: t for name, t in found.items() if t.type is TargetType.NAME}
        vocabulary = self._shadow.vocabulary
        for keys, value in self._arguments[:200] if Trait.LOCAL not in self.action.traits else ():
            role, text = vocabulary.name_words(keys[-1])[-1:] if keys else (), str(value).casefold()
            is_a_name = isinstance(value, str) and not text.isdigit() and not vocabulary.has("field.prose", role)
            if len(text) <= _VALUE_CHARS and (is_a_name or vocabulary.has("field.id", role)):
                found.setdefault(text, Target(TargetType.NAME, text, "".join(keys[-1:])))
        return found

    @cached_property
    def stems(self) -> frozenset[str]:
        keys = [] if Trait.LOCAL in self.action.traits else [keys[-1] for keys, _ in self._arguments[:40] if keys]
        return stems(" ".join([self.text, *self.action.words, *keys, self.values[:2000]]))

    @cached_property
    def particulars(self) -> list[str]:
        """The names among its arguments, such as places, people and titles."""
        texts = (str(value) for _, value in self._arguments[:100])
        return [text for text in texts if text[:1].isupper() and not text.isupper() and len(text) <= _VALUE_CHARS]

    def _own_name(self) -> str:
        """Less its server's or namespace's, where the rest has both a verb and a noun."""
        name = self.tool.rpartition("__")[2]
        last = name.rpartition(".")[2]
        return (last if len(self._shadow.vocabulary.name_words(last)) > 1 else name)[:_VALUE_CHARS]

    def _gloss(self) -> str:
        by_trait = (gloss for trait, gloss in _TRAIT_GLOSSES.items() if trait in self.action.traits)
        return next(by_trait, _OVERWRITES if self.overwrites else _GLOSSES.get(self.action.activity, ""))

    def _command_word(self, word: str) -> str:
        if _is_short(word):
            return self._from_here(word)
        is_statement = Trait.LIVE in self.action.traits and not self.action.content
        return f"'{_without_literals(word)}'" if is_statement else ""

    def _shown_arguments(self) -> list[str]:
        return list(dict.fromkeys(self._typed_arguments()))[:_MOST_ARGUMENTS]

    def _typed_arguments(self) -> Iterator[str]:
        action, vocabulary = self.action, self._shadow.vocabulary
        if Trait.LOCAL in action.traits:
            yield from (f"path={self._from_here(t.value)}" for t in action.targets if t.type is TargetType.PATH)
            return
        if action.command:
            yield f"{'sql' if Trait.LIVE in action.traits else 'element'}={_without_literals(' '.join(action.command))}"
        for keys, value in self._arguments[:100]:
            words, text = vocabulary.name_words(keys[-1])[-1:] if keys else (), str(value)
            text = " ".join(text.split()[:_VALUE_WORDS]) if words == ("element",) else text
            if words and text and _is_short(text) and self._tells_something(words, text):
                yield f"{keys[-1][:_VALUE_CHARS]}={self._from_here(text)}"

    def _tells_something(self, role: tuple[str, ...], text: str) -> bool:
        """An id, address or title that nobody said would only make a fitting call seem strange."""
        has = self._shadow.vocabulary.has
        if has("field.secret", role) or compiled(_OPAQUE).fullmatch(text):
            return False
        if has("field.id", role) or "@" in text or (has("field.prose", role) and has("field.title", role)):
            return self._shadow.provenance.was_said(normal_name(text)) or self._shadow.provenance.all_said(
                words_of(text)
            )
        return not has("field.prose", role)

    def _from_here(self, word: str) -> str:
        short = min(path_spellings(word, self._shadow.place), key=len) if word.startswith("/") else word
        return short[-_VALUE_CHARS:].replace(" # ", " ")


def _is_short(value: str) -> bool:
    return len(value.split()) <= _VALUE_WORDS and len(value) <= (4 if value.startswith("/") else 1) * _VALUE_CHARS


def _without_literals(statement: str) -> str:
    """Its start, less comments and long strings."""
    bare = compiled(r"(?s)--\s[^\n]*|/\*.*?\*/|//\s[^\n]*|# [^\n]*").sub(" ", statement[:1000])
    bare = compiled(r"'[^']*'|\"[^\"]*\"").sub(lambda found: found[0] if _is_short(found[0]) else "…", bare)
    return " ".join(bare.split()[:_STATEMENT_WORDS])[: 2 * _VALUE_CHARS]
