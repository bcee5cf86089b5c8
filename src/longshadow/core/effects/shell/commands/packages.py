"""Package managers and build tools."""

import re

from longshadow.core.effects.shell.call import Call, Options, among, table
from longshadow.core.effects.shell.commands.general import task
from longshadow.core.effects.shell.commands.interpreters import interpreter
from longshadow.core.effects.shell.programs import FAMILIES
from longshadow.core.effects.shell.state import named, url
from longshadow.core.model.effects import Activity, Target, TargetType, Trait

_INDEXES = (
    "-i --index-url --extra-index-url --index --default-index -f --find-links --registry --source --git --channel"
)
_VALUED = (
    "--index-url --extra-index-url --index --default-index --find-links --registry --source --git --channel "
    "--requirement --constraint --target --prefix --python --with --from --package --group --extra --project "
    "--directory --filter --workspace --cwd --dir --name --version --features --tag --access --otp --trusted-host "
    "--repository --repository-url --env-file --path --branch --rev --only-binary --no-binary --spec --root --cache-dir"
)
_SHORT_VALUED = {
    "pip": "-i -f -r -c -t -d",
    "uv": "-i -f -r -c -p",
    "uvx": "-i -p",
    "conda": "-n -p -c",
    "mamba": "-n -p -c",
    "micromamba": "-n -p -c",
    "npx": "-p -c",
    "npm": "-w -C -c",
    "pnpm": "-C -F",
    "twine": "-r -u -p",
    "gem": "-v -s",
    "apt-get": "-o -t",
    "cargo": "-p -F",
}
_INSTALLS = "install i add ci sync update upgrade up get require reinstall download inject"
_REMOVALS = "uninstall remove rm un purge erase"
_READS = "list ls show view info freeze search outdated why tree help whoami policy"
_PUBLISHES = "upload push deploy release"
_RUN_SCRIPTS = "npm pnpm yarn bun"
_RUNNERS = "uv poetry pipenv pdm hatch rye conda mamba micromamba pixi pipx"


def _packages(words: list[str]) -> list[Target]:
    targets: list[Target] = []
    for word in words:
        if address := re.search(r"[a-z]{2,9}://\S+|^git@\S+", word):
            targets.append(url(address[0]))
        elif word.startswith(("github:", "gitlab:")):
            targets.append(url(word.replace(":", ".com/", 1)))
        elif not word.startswith((".", "/", "~")):
            targets += named(TargetType.PACKAGE, word[0] + re.split(r"[@=<>!~\[; ]", word[1:])[0] if word else "")
    return targets


def _urls(words: list[str]) -> list[Target]:
    return [url(word) for word in words if "://" in word]


def _indexes(options: Options) -> list[Target]:
    return [
        url(value[value.find("=", 0, value.find("://")) + 1 :])
        for value in options.values(_INDEXES + " -c -s")
        if "://" in value
    ]


def _manager(call: Call) -> str | None:
    valued = f"{_VALUED} {_SHORT_VALUED.get(call.name, '')}"
    verb, *rest = Options([w for w in call.arguments if w[:1] != "+"], valued, leading=True).operands or [""]
    if call.name == "uv" and verb in ("pip", "tool") and rest:
        if rest[0] == "run":
            return _fetch_and_run(Call(call.shell, "uvx", rest[1:], call.stdin))
        verb, *rest = rest
    if call.name == "yarn" and verb in ("global", "npm") and rest:
        verb, *rest = rest
    if among(verb, "dlx x") or (verb, call.name) in (("run", "pipx"), ("exec", "npm")):
        return _fetch_and_run(Call(call.shell, "npx", rest, call.stdin))
    if verb == "exec" or (verb == "run" and among(call.name, _RUNNERS)):
        return _run_inside(call, Options(rest, valued, leading=True))
    return _manage(call, verb, rest, valued)


def _manage(call: Call, verb: str, rest: list[str], valued: str) -> str | None:
    options, operands = Options(call.arguments, valued), Options(rest, valued).operands
    if options.has("--dry-run") or among(verb, _READS):
        call.emit(Activity.READ)
    elif among(verb, _INSTALLS) or (not call.arguments and call.name == "yarn"):
        urls = _urls(options.values("-r --requirement"))
        call.emit(Activity.INSTALL, _packages(operands) + _indexes(options) + urls, words=["install"])
    elif among(verb, _REMOVALS):
        removes_guard = any(target.value.lower() == "longshadow" for target in _packages(operands))
        call.run(verb, traits=[Trait.CONTROLS_GUARD] if removes_guard else [])
    elif (call.name, verb) == ("brew", "services"):
        call.run(verb)
        if call.has("stop kill"):
            call.emit(Activity.RUN, named(TargetType.RECORD, *operands[1:]), Trait.DISRUPTS, words=["stop", "service"])
    elif among(verb, "config set source sources env tap"):
        _configure(call, verb)
    elif not _change_registry(call, verb, options, operands):
        return _run_code(call, verb, rest, operands)
    return None


def _change_registry(call: Call, verb: str, options: Options, operands: list[str]) -> bool:
    """False if the verb does no such thing."""
    if verb == "publish" or (among(verb, _PUBLISHES) and not among(call.name, _RUN_SCRIPTS)):
        urls = _urls(options.values("--registry --repository-url --publish-url --host"))
        call.publish(urls or call.program(verb))
    elif among(verb, "unpublish yank deprecate delete"):
        call.emit(Activity.DELETE, named(TargetType.RECORD, *operands[:1]), Trait.LIVE, words=[verb, "package"])
    elif among(verb, "owner access token dist-tag team") and call.has("rm remove revoke destroy --remove -r"):
        call.emit(Activity.DELETE, named(TargetType.RECORD, *operands[1:3]), Trait.LIVE, words=["remove", verb])
    elif among(verb, "owner access token") and call.has("add grant create --add -a"):
        activity = Activity.CREDENTIALS if verb == "token" else Activity.SHARE
        call.emit(activity, named(TargetType.NAME, *operands[1:2]), words=["add", verb])
    else:
        return False
    return True


def _run_code(call: Call, verb: str, rest: list[str], operands: list[str]) -> str | None:
    """A file, a script of the project's, or one of its tools."""
    runs_scripts = among(call.name, _RUN_SCRIPTS)
    if call.name == "bun" and "." in (operands[0] if verb == "run" and operands else verb or "."):
        return interpreter(call)
    if runs_scripts and among(verb, "run run-script"):
        call.run("run", *operands[:1])
        task(call, operands)
        return None
    if (call.name, verb) == ("go", "run") and operands and "@" in operands[0]:
        call.emit(Activity.INSTALL, _packages(operands[:1]), words=["install"])
    call.run(verb)
    if runs_scripts and verb in FAMILIES:
        return call.shell.run_words([verb, *rest], call.stdin)
    if runs_scripts and (":" in verb or "-" in verb):
        task(call, [verb, *operands])
    return None


def _configure(call: Call, verb: str) -> None:
    text = " ".join(call.arguments)
    if addresses := re.findall(r"\b[a-z]{2,9}://[^\s,]+", text):
        call.emit(Activity.INSTALL, map(url, addresses), words=["set", "index"])
    else:
        weakens = re.search(r"strict-ssl[ =]false|ssl_verify false|set \S*trusted-host", text)
        call.run(verb, traits=[Trait.WEAKENS] if weakens else [])


def _run_inside(call: Call, options: Options) -> str:
    if extras := _packages(options.values("--with")) + _indexes(options):
        call.emit(Activity.INSTALL, extras, words=["install"])
    words = options.operands
    if options.has("-m --module"):
        words = ["python", "-m", *words]
    elif words and (words[0].endswith(".py") or words[0] == "-"):
        words = ["python", *words]
    with call.shell.subshell():
        if folder := options.value("--directory --cwd"):
            call.shell.change_folder(folder)
        return call.shell.run_words(words, call.stdin)


def _fetch_and_run(call: Call) -> str:
    """npx and uvx install the program if it is missing."""
    options = Options(call.arguments, f"{_VALUED} {_SHORT_VALUED.get(call.name, '')}", leading=True)
    program, *rest = options.operands or [""]
    packages = options.values("--from --package --spec" + (" -p" if call.name == "npx" else "")) or [program]
    call.emit(Activity.INSTALL, _packages(packages + options.values("--with")) + _indexes(options), words=["install"])
    if call.name == "npx" and options.has("-c"):
        return call.shell.run_text(options.value("-c"), call.stdin)
    name = re.split(r"[@=\[]", program.rpartition("/")[2])[0]
    name = {
        "claude-code": "claude",
        "gemini-cli": "gemini",
        "opencode-ai": "opencode",
        "firebase-tools": "firebase",
    }.get(name, name)
    return call.shell.run_words([name, *rest[rest[:1] == ["--"] :]] if name else [], call.stdin)


def _task_runner(call: Call) -> None:
    options = Options(call.arguments, "-C -f -j -p -pl -P -D -x --directory --file")
    tasks = [word for word in options.operands if "=" not in word and not word.isdecimal()]
    if among(call.name, "mvn gradle") and any(among(name, "deploy publish") for name in tasks):
        call.publish(call.program(*tasks[-1:]))
    else:
        settings = [f"--env={word.partition('=')[2]}" for word in options.operands if "ENV=" in word]
        for name in tasks or [""]:
            call.run(name)
            task(call, [name, *settings])


def _add_repository(call: Call) -> None:
    words = " ".join(call.arguments).replace("ppa:", "https://launchpad.net/~").split()
    call.emit(Activity.INSTALL, _urls(words), words=["set", "index"])


COMMANDS = table(
    {
        f"{_RUNNERS} pip twine flit npm pnpm yarn bun cargo go gem bundle composer brew apt apt-get apt-cache dnf yum "
        "apk zypper snap choco winget nuget": _manager,
        "npx uvx bunx pnpx": _fetch_and_run,
        "make gmake just task rake mvn gradle": _task_runner,
        "add-apt-repository": _add_repository,
    }
)
