"""The models that say whether an act was asked for: one on this machine, and one that the operator may name."""

from longshadow.model.lookups import Question, Reply
from longshadow.policy.schema import Policy


class Readers:
    """Those in force under a policy. Nothing is loaded before the first question, and no method raises."""

    def __init__(self, policy: Policy, *, may_fetch: bool = True) -> None:
        self._policy, self._may_fetch = policy, may_fetch

    def read(self, question: Question) -> Reply | None:
        return None

    def consult(self, question: Question) -> Reply | None:
        return None
