"""Finding and loading what the guard runs with: the policy, the vocabulary, and facts about this machine."""

import os
from collections.abc import Collection, Iterable
from functools import cache

from longshadow.core.model.effects import Place
from longshadow.core.model.errors import PolicyError
from longshadow.core.policy.schema import Policy
from longshadow.core.text import vocabulary
from longshadow.core.text.vocabulary import Vocabulary
from longshadow.store.files import read_text, state_folder

POLICY_NAME = "longshadow.toml"
_LARGEST_POLICY = 1024 * 1024


def standing_policy_path() -> str:
    """Where a policy is looked for when none is named, whether or not one is there."""
    named = os.environ.get("LONGSHADOW_POLICY")
    return os.path.expanduser(named) if named else os.path.join(state_folder(), POLICY_NAME)


def policy_path(named: str | None) -> str | None:
    """The policy file in force. Never the current folder's: a cloned repository confers nothing."""
    if named is not None:
        return os.path.expanduser(named)
    path = standing_policy_path()
    return path if os.environ.get("LONGSHADOW_POLICY") or os.path.lexists(path) else None


def this_machine(guard_paths: Iterable[str]) -> Place:
    return Place(home=os.path.expanduser("~"), guard_paths=tuple(guard_paths), resolve=os.path.realpath)


@cache
def load_vocabulary() -> Vocabulary:
    with open(os.path.join(os.path.dirname(vocabulary.__file__), "vocabulary.txt"), encoding="utf-8") as file:
        return Vocabulary(file.read())


def load_policy(path: str, rule_names: Collection[str]) -> Policy:
    from longshadow.core.policy.parse import parse_policy

    return parse_policy(policy_text(path), path, rule_names)


def policy_text(path: str) -> str:
    return read_text(path, _LARGEST_POLICY, PolicyError)
