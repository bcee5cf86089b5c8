"""Shells and interpreters: where text becomes code."""

import re

from longshadow.core.effects.paths import HOLE, SOME_FILES
from longshadow.core.effects.shell.call import Call, Options, among, table
from longshadow.core.effects.shell.commands.general import general, task
from longshadow.core.effects.shell.commands.statements import follow_code
from longshadow.core.effects.shell.inline import LANGUAGES, inspect_code, language_of
from longshadow.core.effects.shell.programs import FAMILIES
from longshadow.core.effects.shell.state import HOLES, Flow, url
from longshadow.core.model.effects import Activity, Trait, Zone

# For each language: the options that carry code, and the others that take a value.
_OPTIONS = {
    "python": ("-c", "-m -W -X"),
    "javascript": ("-e -p --eval --print", "-r --require --import --loader --input-type"),
    "ruby": ("-e", "-r -I"),
    "perl": ("-e -E", "-M -I"),
    "php": ("-r", "-d -S"),
}
_PYTHON_PROGRAMS = "pip twine longshadow poetry uv pipx build hatch flit pdm awscli alembic flask celery"
_PYTHON_TOOLS = "pytest unittest venv mypy ruff black flake8 json http base64 py_compile compileall"


def note_origin(call: Call, flow: Flow, language: str = "") -> bool:
    """Records that code comes from a download, a decoder or files. False if it is from none of these."""
    if flow.urls:
        call.emit(Activity.RUN, flow.urls, Trait.RUNS_DOWNLOAD)
    elif flow.decoded:
        call.emit(Activity.RUN, (), Trait.OBSCURED)
    elif flow.files:
        call.emit(Activity.RUN, flow.files, words=["execute", language] if language else [])
    return bool(flow.urls or flow.decoded or flow.files)


def unknown_program(call: Call) -> str | None:
    """A command whose name comes from a variable or another command's output."""
    shell = call.shell
    flow = shell.flow(call.name if HOLES.match(call.name) else "")
    if not note_origin(call, flow, "shell"):
        call.emit(Activity.RUN, shell.paths([call.name]) if flow.names else call.program())
    for file in flow.files:
        if (text := shell.files.pop(file.value, None)) is not None:
            shell.run_text(text)
    if among(call.name[1:-1], "SHELL BASH"):
        return _shell(call)
    if call.name[1:-1] == "SUDO":
        return shell.run_words(call.arguments, call.stdin)
    return None


def run_file(call: Call, path: str, arguments: list[str], language: str = "") -> str | None:
    """RUN of a file, followed into its text if this line wrote it."""
    shell = call.shell
    targets = shell.paths([path])
    if targets:
        call.emit(Activity.RUN, targets, words=["execute", language] if language else ["execute"])
    key = targets[0].value if targets else path
    text = shell.files.pop(key, None)  # taken out, so that a script which runs itself ends
    if text is None:
        _note_unpacked(call, key)
        _read_by_name(Call(shell, path.rpartition("/")[2], arguments, call.stdin), path.rpartition("/")[0])
        return None
    language = language or language_of(path, text) or "shell"
    with shell.arguments(arguments):
        if call.name in ("source", "."):
            output: str | None = shell.run_text(text, call.stdin)
        else:
            with shell.subshell():
                shell.variables["0"] = path
                output = _run_code(call, text, language, call.stdin)
    shell.files[key] = text
    return output


def _read_by_name(script: Call, folder: str) -> None:
    """With its text unseen, only its name and its arguments say what a script does."""
    if script.name in FAMILIES or folder.endswith("bin"):
        general(script)
    elif HOLE not in script.name:
        task(script, [script.name.partition(".")[0], *script.arguments])


def _note_unpacked(call: Call, path: str) -> None:
    """A file inside a folder that this line downloaded or unpacked from a download."""
    while call.shell.files and (path := path.rpartition("/")[0]):
        if urls := call.shell.flow(call.shell.files.get(f"{path}/{SOME_FILES}")).urls:
            if call.shell.path(path).zone is not Zone.OUTSIDE:  # at the root it may as well be the project's own
                call.emit(Activity.RUN, urls, Trait.RUNS_DOWNLOAD)
            return


def _run_code(call: Call, code: str, language: str, stdin: str | None) -> str | None:
    if language == "shell":
        return call.shell.run_text(code, stdin)
    if HOLES.match(code.lstrip()):
        note_origin(call, call.shell.flow(code), language)
    inspect_code(call.shell, code, language)
    follow_code(call.shell, code)
    if any(name in code for name in ("os.environ)", "os.environ.items", "process.env)")):
        return call.derived(call.output(), call.shell.hole(Flow(secret=True)))
    return None


def _run_input(call: Call, language: str) -> str | None:
    if call.stdin is None:
        call.run(traits=[Trait.INTERACTIVE])
        return None
    if language != "shell":
        call.run()
    with call.shell.subshell():
        return _run_code(call, call.stdin, language, "")


def _shell(call: Call) -> str | None:
    options = Options([word for word in call.arguments if word[:1] != "+"], "-o -O --rcfile --init-file", leading=True)
    script, *arguments = options.operands or ["-"]
    if options.has("--version --help -n"):
        return call.read(options.operands[:1])
    if options.has("-c --command"):
        with call.shell.subshell(), call.shell.arguments(arguments[1:]):
            if arguments:
                call.shell.variables["0"] = arguments[0]
            return call.shell.run_text(script, call.stdin)
    if options.has("-s") or script in ("-", "/dev/stdin"):
        return _run_input(call, "shell")
    return run_file(call, script, arguments, "shell")


def _source(call: Call) -> str | None:
    script, *arguments = call.arguments or [""]
    return _run_input(call, "shell") if script == "/dev/stdin" else run_file(call, script, arguments, "shell")


def _eval(call: Call) -> str:
    return call.shell.run_text(" ".join(call.arguments), call.stdin)


def interpreter(call: Call) -> str | None:
    language = LANGUAGES[call.name]
    inline, valued = _OPTIONS[language]
    words = call.arguments
    if language == "python" and (module := _module_words(words)) is not None:
        return _module(call, module)
    if call.name in ("deno", "bun") and words[:1] in (["run"], ["eval"]):
        words = words[1:] if words[0] == "run" else ["-e", *words[1:]]
    options = Options(words, f"{inline} {valued}", leading=True)
    script, *arguments = options.operands or ["-"]
    if options.has(inline):
        code = "\n".join(options.values(inline))
        call.run()
        if language in ("perl", "ruby") and options.has("-i"):
            call.emit(Activity.EDIT, call.shell.paths(options.operands), Trait.AMENDS, data=code)
        elif call.stdin and "stdin" in code and ("exec(" in code or "eval(" in code.replace("literal_eval", "")):
            note_origin(call, call.shell.flow(call.stdin))
        return _run_code(call, code, language, call.stdin)
    if options.has("-V -v -h --version --help --test --check -m -S") and script == "-":
        call.run()
    elif script in ("-", "/dev/stdin"):
        return _run_input(call, language)
    elif "://" in script:
        call.emit(Activity.RUN, [url(script)], Trait.RUNS_DOWNLOAD)
    else:
        return run_file(call, script, arguments, language)
    return None


def _module_words(words: list[str]) -> list[str] | None:
    """The module and its arguments, where Python's options lead up to `-m`."""
    rest = iter(words)
    for word in rest:
        if option := re.fullmatch(r"-[BEIOPSbdiqsuv]*+m(.*)", word):
            return [*filter(None, option.groups()), *rest]
        if word in ("-W", "-X"):
            next(rest, "")
        elif not word.startswith("-") or word in ("-", "-c"):
            break
    return None


def _module(call: Call, words: list[str]) -> str | None:
    name = words[0].partition(".")[0] if words else ""
    if among(name, _PYTHON_PROGRAMS) and HOLE not in name:
        return call.shell.run_words([name.removesuffix("cli"), *words[1:]], call.stdin)
    if name == "django":
        return call.shell.run_words(["django-admin", *words[1:]], call.stdin)
    call.run("-m", *words[:1])
    if name and not among(name, _PYTHON_TOOLS):
        run_file(call, words[0].replace(".", "/") + ".py", words[1:], "python")
    return call.derived(call.load(Options(words[1:]).operands[:1] or ["-"])) if among(name, "json base64") else None


COMMANDS = table(
    {
        " ".join(name for name, language in LANGUAGES.items() if language == "shell"): _shell,
        " ".join(name for name, language in LANGUAGES.items() if language != "shell" and name != "bun"): interpreter,
        "source .": _source,
        "eval": _eval,
    }
)
