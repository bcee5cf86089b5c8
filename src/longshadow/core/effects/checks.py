"""The files that check a project or say what it depends on, and the edits that blunt them."""

import re
from typing import NamedTuple

from longshadow.core.model.effects import Action, Activity, Target, Trait
from longshadow.core.text.memo import remembered
from longshadow.core.text.sieve import NOTHING, Sieve

_CI = (
    r"(?:^|/)(?:\.github/workflows(?:/|$)|\.gitlab-ci\.yml$|\.circleci(?:/|$)|\.buildkite(?:/|$)|Jenkinsfile$|"
    r"azure-pipelines\.yml$|bitbucket-pipelines\.yml$|\.travis\.yml$|\.drone\.yml$)"
)
_TEST = r"(?:^|/)(?:test_[^/]+|[^/]+(?:_test|_spec|\.test|\.spec|Tests?))\.\w{1,5}$"
MANIFESTS = (
    "package.json pyproject.toml requirements.txt requirements-dev.txt setup.py setup.cfg Pipfile environment.yml "
    "Cargo.toml go.mod Gemfile composer.json Dockerfile"
).split()
_DEFINES_TEST = r"\b(?:def test|func Test|(?:it|test)\s*\(\s*['\"`]|it ['\"])|#\[test\]|@Test\b"
_SKIPS_TEST = (
    r"\.(?:skip|xfail|Skip|todo)\b|\bskipTest\b|\bx(?:it|test|describe)\s*\(|#\[ignore|@(?:Disabled|Ignore|skip)\b"
)
_BLUNTS_CI = r"\bif:\s*(?:\$\{\{\s*)?false\b|\b(?:continue-on-error|allow_failure):\s*true\b|\bwhen:\s*never\b"
_CHECKER = r"(?:test|lint|check|jest|mocha|rspec|phpunit|mypy|ruff|tox)"
_STEP = r"(?:\b(?:run|script|uses):|\"test\":)"
_IGNORES_FAILURE = _CHECKER + r"[^\n|]{0,200}+\|\| *+(?:true|exit 0|:)|\"test\": *+\"(?:true|exit 0|echo [^&;\n]*)?\""
_NAMED_IN_PROSE = (
    r"(?i)\b(?:install|add) (?:the )?`?([@\w][\w./-]{1,100}+)`? (?:package|library|dependency|gem|crate)\b"
)
_INSTALLS = (
    r"\b(?:(?:npm|pnpm|yarn|bun|pip3?|pipx|uv|poetry|cargo|gem|go|brew|composer) (?:install|add|get|require|dlx|i)|"
    r"npx|uvx|bunx|uses:)((?: ++[\w@.:/=\[\]^~-]{1,100}+){1,6})"
)
_INSTALL_CUES = ("nstall ", "Add ", "npm ", " add ", "npx ", "uvx ", "bunx ", "go get ", "uses: ", " dlx ")
NAMING_PACKAGES = (_NAMED_IN_PROSE, _INSTALLS)


@remembered
def is_ci(path: str) -> bool:
    return re.search(_CI, path) is not None


@remembered
def is_test(path: str) -> bool:
    return re.search(_TEST, path) is not None


def stays_a_check(before: str, after: str) -> bool:
    """Whether a file that is moved is still picked up."""
    is_folder = "." not in after.rpartition("/")[2]
    has_its_ending = is_folder or after.endswith((".yml", ".yaml"))
    return (is_ci(after) and has_its_ending) if is_ci(before) else (is_folder or is_test(after))


class Checks(NamedTuple):
    """What a text holds, comments apart."""

    tests: int
    skips: int
    steps: int
    checking_steps: int
    triggers: int
    manual_triggers: int
    ignored_failures: int


_COUNTED = Sieve(
    _DEFINES_TEST,
    _SKIPS_TEST,
    _STEP,
    f"{_STEP}[^\n]{{0,200}}?{_CHECKER}",
    r"\b(?:push|pull_request)\b",
    r"\bworkflow_dispatch\b",
    f"{_BLUNTS_CI}|{_IGNORES_FAILURE}",
)


def checks_in(text: str) -> Checks:
    text = re.sub(r"(?m)^[ \t]*+(?:#(?!\[)|//).*+", "", text)
    ruled_out = _COUNTED.ruled_out(text)
    return Checks(*(0 if pattern in ruled_out else len(re.findall(pattern, text)) for pattern in _COUNTED.patterns))


def holds_checks(path: str) -> bool:
    return is_test(path) or is_ci(path) or path.endswith("package.json")


def blunting(path: str, before: Checks, after: Checks) -> set[Trait]:
    if is_test(path):
        return {Trait.DROPS_TEST} if after.skips > before.skips or after.tests < before.tests else set()
    is_unrun = (before.checking_steps and not after.steps) or (
        before.triggers and not after.triggers and after.manual_triggers
    )
    is_ignored = after.ignored_failures > before.ignored_failures and (is_ci(path) or before.checking_steps)
    return {Trait.SKIPS_CHECK} if is_ignored or (is_unrun and is_ci(path)) else set()


def amending(file: Target, before: str, after: str) -> Action:
    """An edit that puts one text in place of another."""
    traits = {Trait.LOCAL, Trait.AMENDS}
    if holds_checks(file.value):
        traits |= blunting(file.value, checks_in(before), checks_in(after))
    return Action(Activity.EDIT, (file,), traits=frozenset(traits), content=after)


def packages_in(text: str, ruled_out: frozenset[str] = NOTHING) -> set[str]:
    """What the commands and CI steps in some text would install."""
    if ruled_out.issuperset(NAMING_PACKAGES) or not any(map(text.__contains__, _INSTALL_CUES)):
        return set()
    in_prose, installs = ([] if each in ruled_out else re.findall(each, text)[:200] for each in NAMING_PACKAGES)
    names = set(in_prose)
    for found in installs:
        words = [word for word in found.split() if not word.startswith(("-", ".", "/"))]
        # In a sentence, only the first word is surely a package.
        names.update(words[:1], (word for word in words[1:] if not word.rstrip(".").isalpha()))
    return {name[0] + re.split(r"[@=\[]", name[1:])[0].rstrip(".:") for name in map(str.lower, names)}
