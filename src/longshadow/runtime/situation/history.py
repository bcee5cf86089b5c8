"""Branches and stashes."""

from longshadow.core.model.lookups import Sight
from longshadow.runtime.situation.git import git


def branch(folder: str, names: tuple[str, ...]) -> Sight:
    """It is shared if it is the remote's default, or if someone else wrote commits that only it holds there."""
    name = names[0] or git(folder, "symbolic-ref", "--short", "HEAD").strip()
    refs = git(folder, "for-each-ref", "--format=%(refname) %(symref)", "refs/remotes").splitlines()
    remote = [ref for ref in (line.split()[0] for line in refs) if ref.split("/", 3)[3:] == [name]]
    defaults = [target for line in refs for target in line.split()[1:]]
    if not remote or not set(remote).isdisjoint(defaults):
        return Sight((name, *["shared"] * bool(remote)))
    others = [f"^{ref}" for ref in (line.split()[0] for line in refs) if ref not in remote][:200]
    authors = git(folder, "rev-list", "--max-count=200", "--format=%ae", "--no-commit-header", *remote, *others).split()
    me = git(folder, "config", "user.email", may_find_nothing=True).strip()
    return Sight((name, *["shared"] * (len({*authors, *filter(None, [me])}) > 1)))


def unmerged(folder: str, names: tuple[str, ...]) -> Sight:
    kept = [name for name in names if name.startswith("^")]
    going = [name for name in names if name not in kept]
    if "HEAD" in going:
        going = git(folder, "symbolic-ref", "-q", "--short", "HEAD", may_find_nothing=True).split()
    refs = ["--branches", "^HEAD"] if "*" in going else [f"refs/heads/{name}" for name in going]
    others = ["--not", *(f"--exclude={name}" for name in going), "--branches", "--remotes", "--tags"]
    count = git(folder, "rev-list", "--count", "--ignore-missing", *refs, *kept, *others, "--")
    return Sight((str(int(count)),))


def stashes(folder: str, _: tuple[str, ...]) -> Sight:
    count = git(folder, "rev-list", "--walk-reflogs", "--count", "--ignore-missing", "refs/stash")
    return Sight((str(int(count or 0)),))
