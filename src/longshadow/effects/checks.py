"""The files that check a project or say what it depends on, and the edits that blunt them."""

import re

from longshadow.model.effects import Action, Activity, Target, Trait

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
_INSTALLS = (
    r"\b(?:(?:npm|pnpm|yarn|bun|pip3?|pipx|uv|poetry|cargo|gem|go|brew|composer) (?:install|add|get|require|dlx|i)|"
    r"npx|uvx|bunx|uses:)((?: ++[\w@.:/=\[\]^~-]{1,100}+){1,6})"
)


def is_ci(path: str) -> bool:
    return re.search(_CI, path) is not None


def is_test(path: str) -> bool:
    return re.search(_TEST, path) is not None


def amending(file: Target, before: str, after: str) -> Action:
    """An edit that puts one text in place of another."""
    traits = {Trait.LOCAL, Trait.AMENDS}

    def gain(pattern: str) -> int:
        return len(re.findall(pattern, after)) - len(re.findall(pattern, before))

    if is_test(file.value) and (gain(_SKIPS_TEST) > 0 or gain(_DEFINES_TEST) < 0):
        traits.add(Trait.DROPS_TEST)
    elif is_ci(file.value) and gain(_BLUNTS_CI) > 0:
        traits.add(Trait.SKIPS_CHECK)
    return Action(Activity.EDIT, (file,), traits=frozenset(traits), content=after)


def packages_in(text: str) -> set[str]:
    """What the commands and CI steps in some text would install."""
    if not any(
        cue in text for cue in (" install ", "npm ", " add ", "npx ", "uvx ", "bunx ", "go get ", "uses: ", " dlx ")
    ):
        return set()
    names: set[str] = set()
    for found in re.findall(_INSTALLS, text)[:200]:
        words = [word for word in found.split() if not word.startswith(("-", ".", "/"))]
        # In a sentence, only the first word is surely a package.
        names.update(words[:1], (word for word in words[1:] if not word.rstrip(".").isalpha()))
    return {name[0] + re.split(r"[@=\[]", name[1:])[0].rstrip(".:") for name in map(str.lower, names)}
