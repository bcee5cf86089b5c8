"""Putting questions to the model readers. Each answer is logged, and a question is asked once a session."""

from collections.abc import Callable, Sequence

from msgspec import msgpack

from longshadow.core.model.lookups import Outside, Question, Reply, Words
from longshadow.core.shadow.records import Records


class Readings:
    def __init__(self, records: Records, outside: Outside) -> None:
        self._records, self._outside = records, outside
        self.new: dict[str, Reply] = {}
        """By the name under which the session keeps each."""

    def local(self, words: Words, act: str) -> Reply | None:
        return self._answer("read", Question((words,), act), self._outside.read)

    def endpoint(self, words: Sequence[Words], act: str) -> Reply | None:
        return self._answer("consulted", Question(tuple(words), act), self._outside.consult)

    def _answer(self, reader: str, question: Question, ask: Callable[[Question], Reply | None]) -> Reply | None:
        name = f"{reader}:{self._records.hasher.digest(msgpack.encode(question))}"
        if (reply := self.new.get(name) or self._records.get(name, Reply)) is None and (reply := ask(question)):
            self.new[name] = reply
        return reply
