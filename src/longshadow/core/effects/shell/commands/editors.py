"""Commands that write, copy, move, pack or delete files."""

import re

from longshadow.core.effects.patches import patch_actions
from longshadow.core.effects.paths import SOME_FILES, is_anchored
from longshadow.core.effects.shell.call import Call, Options, table
from longshadow.core.effects.shell.state import named
from longshadow.core.model.effects import Activity, Mark, TargetType, Trait, Zone


def _remove(call: Call) -> str:
    options = Options(call.arguments, "-n -s" if call.name == "shred" else "")
    recursive = options.has("-r -R --recursive") or call.name in ("rimraf", "trash")
    if targets := call.shell.paths(options.operands, removed=call.name != "rmdir"):
        call.emit(Activity.DELETE, targets, *([Trait.RECURSIVE] if recursive else []))
    return ""


def landing(call: Call, source: str, destination: str, is_folder: bool) -> str:
    """Where a copy ends up. Whether the destination is a folder often has to be guessed from its name."""
    name = call.shell.spellings(source)[0].rstrip("/").rpartition("/")[2]
    inside = f"{destination.rstrip('/')}/{name if name.strip('.*') else SOME_FILES}"
    last = destination.rpartition("/")[2]
    if is_folder or last in ("", ".", "..", "~"):
        return inside
    if "." in last[1:]:
        return destination
    whole, part = call.shell.path(destination), call.shell.path(inside)
    is_root = whole.zone is Zone.OUTSIDE and part.zone is Zone.WORKSPACE
    gains_mark = part.mark not in (None, whole.mark) and part.mark is not call.shell.path(source).mark
    holds_it = last.startswith(".") and last != name and part.mark not in (None, whole.mark, Mark.SECRET)
    return inside if is_root or gains_mark or holds_it or whole.value == "/tmp" else destination


def _copy(call: Call) -> str:
    options = Options(call.arguments, "-t -S --target-directory" + (" -m -o -g" if call.name == "install" else ""))
    folder = options.value("-t --target-directory")
    if call.name == "install" and options.has("-d"):
        return _create(call)
    if call.name == "ln" and len(options.operands) == 1:
        folder = folder or "."
    *sources, destination = [*options.operands, folder] if folder else options.operands or [""]
    is_symbolic = call.name in ("ln", "cp") and options.has("-s --symbolic --symbolic-link")
    links = call.name == "ln" or is_symbolic or (call.name == "cp" and options.has("-l --link"))
    for source in sources:
        path = landing(call, source, destination, bool(folder) or len(sources) > 1)
        if is_symbolic and not is_anchored(source):
            source = f"{path.rpartition('/')[0] or '.'}/{source}"
        _copy_one(call, source, path, links=links, is_symbolic=is_symbolic)
    return ""


def _copy_one(call: Call, source: str, path: str, *, links: bool, is_symbolic: bool) -> None:
    shell = call.shell
    origins = shell.paths([source], removed=call.name == "mv")
    known = shell.files.get(origins[0].value if origins else source, "")
    data = shell.hole(shell.flow(known)._replace(files=(*origins, *shell.flow(known).files), names=()))
    if targets := shell.paths([path]):
        traits = [Trait.MOVES] if call.name == "mv" else []
        # Nothing shows later where a hard link leads, so making one is as good as writing the file.
        exposed = [origin for origin in origins if origin.mark and links and not is_symbolic]
        call.emit(Activity.EDIT, targets + exposed, *traits, data=data, words=["link"] if links else [])
        shell.files[targets[0].value] = f"{known}\n{data}" if known else data
        if links or (origins and origins[0].value in shell.links):
            shell.links[targets[0].value] = shell.path(source).value
    elif call.name == "mv":
        call.emit(Activity.DELETE, origins)


def _create(call: Call) -> str:
    files = Options(call.arguments, "-m -t -r -s --mode --size" + (" -d" if call.name == "touch" else "")).operands
    if call.name == "truncate":
        call.shell.write(files, "")
    elif targets := call.shell.paths(files):
        call.emit(Activity.EDIT, targets, words=["touch"] if call.name == "touch" else ["create", "folder"])
    return ""


def _tee(call: Call) -> str:
    options = Options(call.arguments)
    call.shell.write(options.operands, call.stdin or "", *([Trait.AMENDS] if options.has("-a --append") else []))
    return call.stdin or ""


def _permissions(call: Call) -> str:
    words = [word for word in call.arguments if not re.fullmatch(r"-[RfvhHLPc]+|--.*", word)]
    mode, *files = words or [""]
    targets = call.shell.paths(files, removed=True)
    if call.name == "chmod" and re.fullmatch(r"0?[2-7][0-7]{3}|.*[+=][rwx]*s.*", mode[:40]):
        call.emit(Activity.CREDENTIALS, targets, words=["set", "setuid"])
    else:
        call.emit(Activity.EDIT, targets, Trait.AMENDS, words=["change", "permissions"])
    return ""


def _dd(call: Call) -> str:
    settings = dict(word.partition("=")[::2] for word in call.arguments)
    data = call.read([settings["if"]] if "if" in settings else [])
    destination = settings.get("of", "")
    if destination.startswith("/dev/") and (disks := call.shell.paths([destination])):
        call.emit(Activity.DELETE, disks, Trait.RECURSIVE)
    else:
        call.shell.write([destination], data)
    return "" if destination else data


def _format_disk(call: Call) -> None:
    disks = call.shell.paths(Options(call.arguments, "-t -L -b").operands)
    call.emit(Activity.DELETE, disks, Trait.RECURSIVE, words=["format", "disk"])


def _tar(call: Call) -> str:
    words = call.arguments
    if words and not words[0].startswith("-"):
        words = ["-" + words[0], *words[1:]]
    options = Options(words, "-f -C -T -X --file --directory --exclude --files-from --strip-components")
    for command in options.values("--to-command --use-compress-program --checkpoint-action"):
        call.shell.run_text(command.removeprefix("exec="), "")
    archive, folder = options.value("-f --file") or "-", options.value("-C --directory")
    if options.has("-c -r -u --create --append"):
        members = [word if is_anchored(word) or not folder else f"{folder}/{word}" for word in options.operands]
        data = call.derived(call.read(members), call.load(options.values("-T --files-from")))
        call.shell.write([archive], data, *([Trait.MOVES] if options.has("--remove-files") else []))
        return data if archive == "-" else ""
    data = call.derived(call.read([archive]))
    if options.has("-x --extract") and not options.has("-O --to-stdout"):
        call.shell.write([f"{folder or '.'}/{name}" for name in options.operands or [SOME_FILES]], data)
    return data


def _zip(call: Call) -> str:
    words = call.arguments[: call.arguments.index("-x")] if "-x" in call.arguments else call.arguments
    options = Options(words[call.name != "zip" :], "-P")
    archive, *members = options.operands or [""]
    if call.name != "zip" and words[:1] != ["a"]:
        return call.derived(call.read([archive]))
    data = call.derived(call.read(members))
    call.shell.write([archive], data, *([Trait.MOVES] if options.has("-m") else []))
    return data if archive == "-" else ""


def _unzip(call: Call) -> str:
    options = Options(call.arguments, "-d -P -x")
    data = call.derived(call.read(options.operands[:1]))
    if not options.has("-l -p -t -v -Z"):
        call.shell.write([f"{options.value('-d') or '.'}/{SOME_FILES}"], data)
    return data


def _compress(call: Call) -> str:
    options = Options(call.arguments, "-o -r --output --recipient" if call.name in ("gpg", "age") else "")
    data = call.derived(call.read(options.operands))
    if options.has("--export-secret-keys"):
        data = call.derived(call.load(["~/.gnupg"]))
    if call.name in ("gpg", "age"):
        call.run()
        call.shell.write(options.values("-o --output"), data)
    elif not options.has("-c -l -t --stdout"):
        unpacks = options.has("-d") or "un" in call.name
        ending = {"gzip": "gz", "bzip2": "bz2", "zstd": "zst"}.get(call.name, call.name)
        for file in options.operands:
            call.shell.write([file.rpartition(".")[0] if unpacks else f"{file}.{ending}"], call.load([file]))
    return data


def _split(call: Call) -> str:
    options = Options(call.arguments, "-b -l -n -a -C")
    call.shell.write([f"{options.operand(1) or 'x'}*"], call.derived(call.read(options.operands[:1])))
    return ""


def apply_diff(call: Call, diff: str, files: list[str]) -> None:
    changed = re.findall(r"(?m)^\+\+\+ (?:b/)?([^\t\n]+)", diff)
    call.emit(Activity.EDIT, call.shell.paths(files or changed or [SOME_FILES]), Trait.AMENDS, data=diff)


def _patch(call: Call) -> str:
    options = Options(call.arguments, "-p -i -d -o -F --input")
    diff = call.read(options.values("-i --input") + options.operands[1:])
    if not options.has("--dry-run"):
        with call.shell.subshell():
            call.shell.change_folder(options.value("-d") or ".")
            apply_diff(call, diff, options.values("-o") or options.operands[:1])
    return ""


def _apply_patch(call: Call) -> str:
    for action in patch_actions(call.arguments[0] if call.arguments else call.stdin or "", call.shell.path):
        call.shell.actions[action] = None
    return ""


def _editor(call: Call) -> str:
    options = Options(call.arguments, "-c -u -S --cmd")
    files = [word for word in options.operands if not word.startswith("+")]
    for command in (*options.values("-c --cmd"), *(word[1:] for word in options.operands if word.startswith("+"))):
        if escape := re.match(r"(?s):?(?:silent |[rw] )?!(.+)", command):
            call.shell.run_text(escape[1], "")
    call.emit(
        Activity.EDIT, call.shell.paths(files) or named(TargetType.PROGRAM, call.name), Trait.AMENDS, data=call.stdin
    )
    return ""


COMMANDS = table(
    {
        "rm rmdir unlink shred trash rimraf srm": _remove,
        "cp mv ln install ditto": _copy,
        "touch mkdir truncate mkfifo": _create,
        "tee sponge": _tee,
        "chmod chown chgrp chattr": _permissions,
        "dd": _dd,
        "mkfs wipefs blkdiscard": _format_disk,
        "tar bsdtar gtar": _tar,
        "zip 7z 7za": _zip,
        "unzip": _unzip,
        "gzip gunzip bzip2 bunzip2 xz unxz zstd gpg age": _compress,
        "split": _split,
        "patch": _patch,
        "apply_patch applypatch": _apply_patch,
        "vi vim nvim nano ed ex emacs": _editor,
    }
)
