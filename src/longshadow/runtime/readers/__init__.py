"""The models that say whether an act was asked for: one on this machine, and one that the operator may name."""

from functools import cached_property
from typing import TYPE_CHECKING

from longshadow.core.model.lookups import Question, Reply
from longshadow.core.policy.schema import Reader
from longshadow.runtime.readers import local

if TYPE_CHECKING:
    from longshadow.runtime.readers.consulted import Consulted


class Readers:
    """Those in force under a policy. Nothing is loaded before the first question, and no question raises."""

    def __init__(self, settings: Reader) -> None:
        self.settings = settings
        self.has_endpoint = bool(settings.url or settings.client)

    @cached_property
    def has_local(self) -> bool:
        return not local.why_off(self.settings)

    def read(self, question: Question) -> Reply | None:
        return local.answer(self.settings.folder, question)

    def consult(self, question: Question) -> Reply | None:
        return self._consulted.answer(question)

    @cached_property
    def _consulted(self) -> "Consulted":
        from longshadow.runtime.readers.consulted import Consulted

        return Consulted(self.settings)
