"""Copies between this machine and a bucket, a pod or a host, by any program and whatever its options."""

import re

from longshadow.core.effects.shell.call import Call, among
from longshadow.core.effects.shell.commands.editors import landing
from longshadow.core.effects.shell.commands.network import request
from longshadow.core.effects.shell.grammar import Line
from longshadow.core.effects.shell.state import Flow, named, url
from longshadow.core.model.effects import Activity, Mark, Target, TargetType, Trait
from longshadow.core.text.values import BUCKET_HOSTS

_COPIES = "cp mv sync rsync copy move put upload mirror scp copyto moveto"
_FILE_OPTIONS = frozenset("body file f source src upload-file from-file".split())


def follow(call: Call, line: Line) -> bool:
    """True if the command is such a copy. Any word before the destination may be a source."""
    verb = next((word.text for word in line.words[:12] if among(word.text.partition("-")[0], _COPIES)), "")
    if not verb:
        return False
    after = line.words[[word.text for word in line.words].index(verb) + 1 :]
    # An option's value is a file only where its name, or the file's own, says so.
    words = [w.text for w in after if _is_remote(w.text) or not w.option or _may_be_a_file(w.option, w.text)]
    remote = [at for at, word in enumerate(words) if _is_remote(word)]
    if not remote:
        return _sends_a_secret(call, line, words)
    mirrors = verb == "sync" and call.name == "rclone"
    prunes = mirrors or any(option.startswith(("delete", "remove")) for option in line.options) or call.has("-d")
    if remote == [0]:
        _download(call, words[0], words[1] if len(words) > 1 else ".", prunes=prunes)
    else:
        _upload(call, words[: remote[-1]], words[remote[-1]], prunes=prunes, moves=among(verb, "mv move moveto"))
    return True


def _download(call: Call, source: str, destination: str, *, prunes: bool) -> None:
    path = destination if destination == "-" else landing(call, source, destination, False)
    request(call, [_address(source)], "", None, [path])
    call.shell.note_copy(named(TargetType.RECORD, source))
    if prunes:
        call.emit(Activity.DELETE, call.shell.paths([destination], removed=True), Trait.RECURSIVE)


def _upload(call: Call, sources: list[str], destination: str, *, prunes: bool, moves: bool) -> None:
    held = call.shell.hole(Flow(files=tuple(named(TargetType.RECORD, *filter(_is_remote, sources)))))
    data = call.load(word for word in sources if not _is_remote(word)) + held
    call.emit(Activity.UPLOAD, [_address(destination)], *[Trait.MOVES] * moves, data=data, words=["copy"])
    if prunes:
        call.emit(
            Activity.DELETE, named(TargetType.RECORD, destination), Trait.LIVE, Trait.BROAD, words=["sync", "file"]
        )


def _sends_a_secret(call: Call, line: Line, words: list[str]) -> bool:
    """As in `put-object --bucket b --body .env`. The rest of the command is read as usual."""
    secrets = [word for word in words if len(word) < 300 and call.shell.path(word).mark is Mark.SECRET]
    if secrets and line.verb in ("put", "upload"):
        places = line.values(frozenset(("bucket", "account-name", "container-name", "container")))
        call.emit(Activity.UPLOAD, [url(name) for name in places or [call.name]], data=call.load(secrets))
    return False


def _may_be_a_file(option: str, word: str) -> bool:
    if among(option, "exclude include filter kubeconfig config env-file i identity-file key-file"):
        return False
    return option in _FILE_OPTIONS or word.startswith((".", "/", "~")) or "." in word.rpartition("/")[2][1:-1]


def _is_remote(word: str) -> bool:
    return re.match(r"[a-z][a-z0-9]{1,9}://|[\w@./-]{2,200}+:(?!\d+\Z)[\w/~.*-]*+\Z", word) is not None


def _address(word: str) -> Target:
    return url(re.sub(r"^(s3|gs)://", lambda found: f"https://{BUCKET_HOSTS[found[1]]}/", word))
