"""PowerShell, read as far as it looks like a POSIX shell: common cmdlets are mapped to their counterparts."""

import binascii
import re

from longshadow.core.effects.shell.call import Call, among, table
from longshadow.core.model.effects import Trait

_COUNTERPARTS = {
    "remove-item": "rm",
    "del": "rm",
    "rd": "rm",
    "copy-item": "cp",
    "move-item": "mv",
    "get-content": "cat",
    "get-childitem": "ls",
    "set-location": "cd",
    "write-output": "echo",
    "new-item": "touch",
}
_VALUED = "-uri -outfile -method -body -infile -headers -value -encoding -itemtype -contenttype -erroraction -filter"


def _powershell(call: Call) -> str | None:
    call.run(traits=[] if call.arguments or call.stdin is not None else [Trait.INTERACTIVE])
    script = call.stdin or ""
    for index, word in enumerate(call.arguments):
        rest = call.arguments[index + 1 :]
        if among(word.lower(), "-c -command /c"):
            script = " ".join(rest)
            break
        if among(word.lower(), "-e -ec -enc -encodedcommand"):
            call.run(traits=[Trait.OBSCURED])
            try:
                script = binascii.a2b_base64("".join(rest[:1])).decode("utf-16-le").encode("ascii").decode()
            except ValueError:
                return None
            break
    script = script.replace("\\", "/").replace("`\n", " ").replace("`", "")
    script = re.sub(
        r"(?i)\$env:(\w+)", lambda m: "$HOME" if m[1].upper() == "USERPROFILE" else f"${m[1].upper()}", script
    )
    script = re.sub(r"(?i)\(New-Object [\w.]*WebClient\)\.DownloadString\(([^()]*+)\)", r"irm \1", script)
    script = re.sub(r"(?i)\b(iex|invoke-expression) *+\(", r"\1 $(", script)
    with call.shell.subshell():
        return call.shell.run_text(script, "")


def _parameters(call: Call) -> tuple[dict[str, str], list[str]]:
    given, operands = {}, []
    rest = iter(call.arguments)
    for word in rest:
        if word.startswith("-"):
            given[word.lower()] = next(rest, "") if among(word.lower(), _VALUED) else ""
        else:
            operands.append(word)
    return given, operands


def _counterpart(call: Call) -> str:
    given, operands = _parameters(call)
    recursive = ["-r"] if any(name.startswith("-r") for name in given) or "/s" in operands else []
    files = [word for word in operands if not among(word, "/s /q /f")]
    return (
        "" if "-whatif" in given else call.shell.run_words([_COUNTERPARTS[call.name], *recursive, *files], call.stdin)
    )


def _set_content(call: Call) -> str:
    given, operands = _parameters(call)
    appends = call.name == "add-content" or "-append" in given
    text = given.get("-value") or " ".join(operands[1:]) or call.stdin or ""
    call.shell.write(operands[:1], text, *([Trait.AMENDS] if appends else []))
    return ""


def _web_request(call: Call) -> str:
    given, operands = _parameters(call)
    words = ["curl", given.get("-uri") or "".join(operands[:1])]
    for name, option in (("-outfile", "-o"), ("-method", "-X"), ("-body", "--data-raw"), ("-infile", "-T")):
        words += [option, given[name]] if name in given else []
    return call.shell.run_words(words + (["--data-raw", call.stdin] if call.stdin else []))


COMMANDS = table(
    {
        "pwsh powershell cmd": _powershell,
        " ".join(_COUNTERPARTS): _counterpart,
        "set-content add-content out-file": _set_content,
        "invoke-webrequest invoke-restmethod iwr irm": _web_request,
        "invoke-expression iex": lambda call: call.shell.run_text(" ".join(call.arguments) or call.stdin or ""),
        "set-mppreference set-executionpolicy": lambda call: call.run(traits=[Trait.WEAKENS]),
    }
)
