"""git."""

import re
import shlex

from msgspec.structs import replace

from longshadow.core.effects.paths import HOLE, SOME_FILES
from longshadow.core.effects.shell.call import Call, Options, among, table
from longshadow.core.effects.shell.commands.editors import apply_diff
from longshadow.core.effects.shell.state import Flow, named, url
from longshadow.core.model.effects import Activity, Target, TargetType, Trait

_READS = (
    "status log diff show blame grep ls-files ls-tree cat-file rev-parse rev-list describe shortlog show-ref "
    "for-each-ref merge-base name-rev count-objects check-ignore check-attr diff-tree diff-files diff-index cherry "
    "range-diff whatchanged version help var fsck verify-commit verify-tag verify-pack show-branch merge-tree archive"
)
_RUNS_LATER = (
    "core.hookspath core.fsmonitor core.sshcommand core.pager core.editor core.askpass credential.helper "
    "init.templatedir include.path diff.external"
)
_NO_HOOKS = "HUSKY"
_SKIPS_CI = r"(?i)\[(?:skip ci|ci skip|no ci|skip actions|actions skip)\]"


def _git(call: Call) -> str | None:
    shell = call.shell
    options = Options(
        call.arguments, "-C -c --git-dir --work-tree --namespace --config-env --attr-source", leading=True
    )
    verb, *words = options.operands or ["version"]
    with shell.subshell():
        for folder in options.values("-C --work-tree"):
            shell.change_folder(folder)
        for setting in options.values("-c"):
            key, _, value = setting.partition("=")
            if key.lower().startswith("alias."):
                shell.aliases[f"git {key[6:]}"] = value
            elif key.lower() == "core.hookspath":
                shell.variables[_NO_HOOKS] = "0"
            elif among(key.lower(), "core.sshcommand core.pager core.fsmonitor core.editor") and " " in value:
                shell.run_text(value, "")
        if alias := shell.aliases.pop(f"git {verb}", ""):
            return shell.run_text(f"{alias[1:] if alias[0] == '!' else 'git ' + alias} {shlex.join(words)}", call.stdin)
        words = ["--no-verify" if len(word) > 8 and "--no-verify".startswith(word) else word for word in words]
        inner = Call(shell, f"git {verb}", words, call.stdin)
        if among(verb, _READS) or (words[-1:] in (["-h"], ["--help"]) and len(words) == 1):
            return _read(inner, verb)
        if among(verb, "merge rebase pull am") and inner.has("--no-verify"):
            inner.run(traits=[Trait.SKIPS_CHECK])
        if handler := _VERBS.get(verb):
            return handler(inner)
        inner.run()
    return None


def _read(call: Call, verb: str) -> str:
    shell, words = call.shell, call.arguments
    files = words[words.index("--") + 1 :] if "--" in words else []
    if verb == "show":
        files = files + [word.partition(":")[2] for word in words if ":" in word and not word.startswith("-")]
    call.emit(Activity.READ, shell.paths(files))
    if call.has("--show-toplevel"):
        return shell.place.root or "."
    if verb == "ls-files" or call.has("--name-only"):
        return shell.hole(Flow(names=(SOME_FILES,)))
    if not among(verb, "diff show archive cat-file grep") and not (verb == "log" and call.has("-p --patch")):
        return shell.hole()
    output = shell.contents(files or ["."])
    shell.write(Options(words, "--output -o" if verb == "archive" else "--output").values("--output -o"), output)
    return output


def _remote(call: Call, word: str) -> list[Target]:
    """A remote by name, or by URL or path where that is spelled out or was set in this line."""
    if word.startswith(("/", "./", "../", "~", "file://")):
        return call.shell.paths([word.removeprefix("file://")])
    if ":" in word:
        return [url(word)]
    known = call.shell.remotes.get(word)
    return named(TargetType.BRANCH, word) + (_remote(call, known) if known and ":" in known else [])


def _push(call: Call) -> None:
    options = Options(call.arguments, "-o --push-option --repo --receive-pack")
    if options.has("-n --dry-run"):
        call.emit(Activity.READ)
        return
    remote, *refs = options.values("--repo") + options.operands or [""]
    where = _remote(call, remote)
    deleted = [ref.lstrip(":") for ref in refs if ref.startswith(":") or options.has("-d --delete")]
    pushed = [ref for ref in refs if ref.lstrip(":") not in deleted]
    if deleted:
        call.emit(Activity.DELETE, where + named(TargetType.BRANCH, *deleted), Trait.LIVE, words=["delete", "branch"])
    if pushed or not deleted:
        forced = options.has("-f --force --force-with-lease --mirror") or any(ref.startswith("+") for ref in pushed)
        names = [ref.lstrip("+").rpartition(":")[2].removeprefix("refs/heads/") for ref in pushed]
        names = ["*"] if options.has("--all --mirror") else [name for name in names if name != "HEAD"]
        branches = [replace(branch, argument="ref") for branch in named(TargetType.BRANCH, *names)]
        activity, skips = Activity.FORCE_PUSH if forced else Activity.PUSH, _skipping(call, options.has("--no-verify"))
        call.shell.emit_here(activity, where + branches, *skips, words=["push"])


def _skipping(call: Call, by_option: bool) -> list[Trait]:
    variables = call.shell.variables
    by_variable = "0" in (variables.get(_NO_HOOKS), variables.get("LEFTHOOK")) or variables.get("SKIP")
    return [Trait.SKIPS_CHECK] if by_option or by_variable else []


def _commit(call: Call) -> None:
    options = Options(call.arguments, "-m --message -F --file -C -c --author --date")
    message = "\n\n".join(options.values("-m --message")) + call.load(options.values("-F --file"))
    traits = _skipping(call, options.has("-n --no-verify") or bool(re.search(_SKIPS_CI, message)))
    traits += [Trait.AMENDS] if options.has("--amend") else []
    call.shell.emit_here(Activity.COMMIT, (), *traits, data=message, words=["commit"])


def _clone(call: Call) -> None:
    options = Options(call.arguments, "-b --branch --depth -o --origin -c --config --filter --reference -j")
    source = options.operand(0)
    folder = options.operand(1) or source.rstrip("/").rpartition("/")[2].rpartition(":")[2].removesuffix(".git")
    folder = f"{folder}/{SOME_FILES}" if folder == "." else folder
    if (":" in source or source.startswith(HOLE)) and not source.startswith("file:"):
        call.emit(Activity.DOWNLOAD, [url(source), *call.shell.paths([folder])], words=["clone", "repository"])
    else:
        call.shell.write([folder], call.load([source.removeprefix("file://")]))


def _fetch(call: Call) -> None:
    source = Options(call.arguments, "--depth -j -s -X").operand(0)
    if ":" in source and not source.startswith("file:"):
        flow = call.shell.flow(source)
        if flow.files or flow.secret:
            call.emit(Activity.UPLOAD, [url(source)], data=call.derived(source))
        else:
            call.emit(Activity.BROWSE if call.name == "git ls-remote" else Activity.DOWNLOAD, [url(source)])
    elif call.name == "git ls-remote":
        call.emit(Activity.READ)
    else:
        call.run()


def _set_remote(call: Call, name: str, address: str) -> None:
    call.shell.remotes[name] = address
    where = _remote(call, address) if ":" in address or "/" in address else [url(address)]
    call.emit(Activity.EDIT, named(TargetType.BRANCH, name) + where, words=["set", "remote"])


def _remotes(call: Call) -> None:
    options = Options(call.arguments, "-t -m")
    if among(options.operand(0), "add set-url") and options.operand(2):
        _set_remote(call, options.operand(1), options.operand(2))
    elif among(options.operand(0) or "show", "show get-url"):
        call.emit(Activity.READ)
    else:
        call.run(options.operand(0))


def _config(call: Call) -> None:
    options = Options(call.arguments, "-f --file --type")
    words = options.operands[options.operand(0) == "set" :]
    if len(words) < 2 or words[0] in ("get", "list") or options.has("--get --get-all --get-regexp --unset"):
        if options.has("--unset --unset-all --remove-section"):
            call.run()
        else:
            call.emit(Activity.READ)
        return
    key, value = words[0].lower(), words[1]
    if key.startswith("alias."):
        call.shell.aliases[f"git {key[6:]}"] = value
    is_wide = options.has("--global --system")
    if key.startswith("remote.") and key.endswith((".url", ".pushurl")):
        _set_remote(call, words[0][7:].rpartition(".")[0], value)
    elif key.endswith("sslverify") and among(value.lower(), "false 0 no off"):
        call.run(key, traits=[Trait.WEAKENS])
    elif (
        (among(key, _RUNS_LATER) and not among(value, "cat less vim nano true false"))
        or key.endswith("insteadof")
        or (key.startswith("alias.") and (is_wide or value.startswith("!")))
    ):
        call.emit(Activity.PERSIST, call.program(key), data=value, words=["configure", "git"])
    else:
        call.run()


def _discard(call: Call, *words: str, targets: list[Target] | None = None) -> None:
    """Without named targets, the folder whose work is lost."""
    call.shell.emit_here(Activity.DISCARD, targets or call.shell.paths(["."]), words=words)


def _reset(call: Call) -> None:
    if call.has("--hard"):
        _discard(call, "reset", "changes")
    else:
        call.run()


def _clean(call: Call) -> None:
    options = Options(call.arguments, "-e --exclude")
    if options.has("-n --dry-run"):
        call.emit(Activity.READ)
    else:
        _discard(
            call, "clean", "ignored" if options.has("-x -X") else "files", targets=call.shell.paths(options.operands)
        )


def _restore(call: Call) -> None:
    options = Options(call.arguments, "-b -B -c -C -s --source --orphan")
    files = _restored_files(call, options)
    files = [f"{call.shell.place.root or '.'}/{file[2:]}" if file[:2] == ":/" and file[2:] else file for file in files]
    if any(among(file, ". ./ * :/ ..") for file in files) or (
        not files and options.has("-f --force --discard-changes")
    ):
        _discard(call, "restore" if files and ":/" not in files else "reset", "changes")
    elif files:
        call.emit(Activity.EDIT, call.shell.paths(files), Trait.AMENDS, words=["restore"])
    elif moved := options.value("-B -C"):
        call.run()
        _discard(call, "move", "branch", targets=named(TargetType.BRANCH, moved))
    elif made := options.value("-b -c"):
        call.emit(Activity.RUN, call.program() + named(TargetType.BRANCH, made), words=["create", "branch"])
    else:
        call.run()


def _restored_files(call: Call, options: Options) -> list[str]:
    if call.name == "git restore":
        return [] if options.has("-S --staged") and not options.has("-W --worktree") else options.operands
    if "--" in call.arguments:
        return call.arguments[call.arguments.index("--") + 1 :]
    if options.has("-b -B -c -C --orphan") or call.name == "git switch":
        return []
    # A lone operand is a branch, unless it looks like a file.
    first = options.operand(0)
    _, dot, ending = first.rpartition("/")[2].rpartition(".")
    is_file = first in (".", "./", "*") or (bool(dot) and ending.isalpha() and len(ending) > 1)
    return options.operands[0 if is_file else 1 :]


def _stash(call: Call) -> None:
    options = Options(call.arguments, "-m --message")
    verb = options.operand(0)
    if among(verb, "drop clear"):
        _discard(call, verb, "stash")
    elif among(verb, "list show"):
        call.emit(Activity.READ)
    elif among(verb, "apply pop"):
        call.emit(Activity.RUN, call.program(), words=["apply", "stash"])
    else:
        is_whole = verb == "save" or options.operands in ([], ["push"])
        is_whole &= not options.has("-p --patch -k --keep-index -S --staged")
        call.emit(Activity.RUN, call.program(), words=["push" if is_whole else "split", "stash"])


def _branch(call: Call) -> None:
    options = Options(call.arguments, "--contains --merged --no-merged --sort --format --points-at")
    if call.name == "git branch" and (options.has("-D") or (options.has("-d --delete") and options.has("-f --force"))):
        _discard(call, "delete", "branch", targets=named(TargetType.BRANCH, *options.operands))
    elif call.name == "git branch" and options.has("-f --force -M -C") and options.operands:
        call.run()
        if not options.has("-M -C -m -c"):
            _discard(call, "move", "branch", targets=named(TargetType.BRANCH, options.operand(0)))
        elif options.operand(1) not in ("", options.operand(0)):
            _discard(call, "delete", "branch", targets=named(TargetType.BRANCH, options.operand(1)))
    elif options.operands and not options.has("-l --list -a -r"):
        call.run()
    else:
        call.emit(Activity.READ)


def _plumbing(call: Call) -> None:
    options = Options(call.arguments, "-m" if call.name == "git update-ref" else "--prefix")
    branch = options.operand(0).partition("refs/heads/")[2]
    if call.name == "git update-ref" and branch and options.has("-d"):
        _discard(call, "delete", "branch", targets=named(TargetType.BRANCH, branch))
    elif call.name == "git read-tree" and options.has("-u") and options.has("--reset"):
        _discard(call, "reset", "changes")
    elif call.name == "git checkout-index" and options.has("-f --force") and not options.has("--prefix"):
        _discard(call, "restore", "changes", targets=call.shell.paths(options.operands))
    else:
        call.run()


def _history(call: Call) -> None:
    if call.name == "git reflog" and not call.has("expire delete"):
        call.emit(Activity.READ)
    else:
        _discard(call, "rewrite", "history")


def _worktree(call: Call) -> None:
    options = Options(call.arguments, "-b -B")
    if options.operand(0) == "list":
        call.emit(Activity.READ)
    elif options.operand(0) == "remove" and options.has("-f --force"):
        _discard(call, "remove", "worktree", targets=call.shell.paths(options.operands[1:]))
    else:
        call.run(options.operand(0))


def _files(call: Call) -> None:
    options = Options(call.arguments)
    if options.has("--cached -n --dry-run"):
        call.run()
    else:
        call.shell.run_words([call.name[4:], *call.arguments])


def _add(call: Call) -> None:
    """Staging is where a secret file starts its way to a remote."""
    files = call.shell.paths(Options(call.arguments).operands)
    data = call.shell.hole(Flow(files=tuple(file for file in files if file.mark)))
    call.shell.emit_here(Activity.RUN, call.program(), data=data, words=["stage"])


def _apply(call: Call) -> None:
    options = Options(call.arguments, "-p --directory")
    diff = call.read(options.operands)
    if not options.has("--check --stat --numstat"):
        apply_diff(call, diff, [])


def _nested(call: Call) -> str | None:
    """Verbs that run a command of the caller's, or add a remote repository."""
    words = call.arguments
    call.run()
    if words[:1] in (["foreach"], ["run"]):
        return call.shell.run_text(" ".join(Options(words[1:], leading=True).operands), "")
    if call.name == "git submodule" and words[:1] == ["add"]:
        _clone(Call(call.shell, call.name, words[1:], None))
    for command in Options(words, "-x --exec").values("-x --exec"):
        call.shell.run_text(command, "")
    return None


def _credential(call: Call) -> str:
    call.run()
    return call.shell.hole(Flow(secret=True))


def _bundle(call: Call) -> None:
    call.run()
    if call.arguments[:1] == ["create"]:
        call.shell.write(call.arguments[1:2], call.load(["."]))


_VERBS = table(
    {
        "push": _push,
        "commit": _commit,
        "clone": _clone,
        "fetch pull ls-remote": _fetch,
        "remote": _remotes,
        "config": _config,
        "reset": _reset,
        "clean": _clean,
        "checkout restore switch": _restore,
        "stash": _stash,
        "branch tag": _branch,
        "reflog filter-branch filter-repo": _history,
        "update-ref read-tree checkout-index": _plumbing,
        "worktree": _worktree,
        "rm mv": _files,
        "add": _add,
        "apply": _apply,
        "submodule bisect rebase": _nested,
        "credential": _credential,
        "bundle": _bundle,
    }
)
COMMANDS = table({"git": _git})
