"""Where the guard's own files are, and reading them."""

import os
from collections.abc import Collection
from functools import cache

from longshadow.effects.vocabulary import Vocabulary
from longshadow.model.errors import PolicyError
from longshadow.policy.schema import Policy

POLICY_NAME = "longshadow.toml"
_LARGEST_POLICY = 1024 * 1024


def state_folder() -> str:
    if home := os.environ.get("LONGSHADOW_HOME"):
        return os.path.abspath(os.path.expanduser(home))
    from platformdirs import user_state_dir

    return user_state_dir("longshadow", appauthor=False)


def default_store() -> str:
    return os.path.join(state_folder(), "longshadow.db")


@cache
def load_vocabulary() -> Vocabulary:
    with open(os.path.join(os.path.dirname(__file__), "effects", "vocabulary.txt"), encoding="utf-8") as file:
        return Vocabulary(file.read())


def load_policy(path: str, rule_names: Collection[str]) -> Policy:
    from longshadow.policy.parse import parse_policy

    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(_LARGEST_POLICY + 1)
    except OSError as error:
        raise PolicyError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise PolicyError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    if len(text) > _LARGEST_POLICY:
        raise PolicyError(f"{path}: longer than {_LARGEST_POLICY:,} characters")
    return parse_policy(text, path, rule_names)
