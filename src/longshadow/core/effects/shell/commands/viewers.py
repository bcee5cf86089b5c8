"""Commands that show, search, list or transform files."""

import binascii
import re

from longshadow.core.effects.paths import HOLE, SOME_FILES
from longshadow.core.effects.shell.call import Call, Options, among, table
from longshadow.core.effects.shell.state import Flow
from longshadow.core.model.effects import Activity, Trait

_VALUED = {
    "head": "-n -c",
    "tail": "-n -c",
    "cut": "-d -f -c -b",
    "sort": "-k -t -o -S -T",
    "uniq": "-f -s -w",
    "diff": "-U -C -x -I -L --exclude --label",
    "nl": "-b -s -w -v -n",
    "column": "-s -c -o",
    "paste": "-d",
    "fold": "-w",
    "od": "-A -t -N -j",
    "hexdump": "-n -s -e",
    "strings": "-n",
    "shasum": "-a",
    "iconv": "-f -t -o",
    "stat": "-c -f --format",
    "tree": "-L -I -P",
    "du": "-d",
    "bat": "-l -r",
}
_SEARCH_VALUED = (
    "-e -f -A -B -C -m -g --regexp --file --include --exclude --exclude-dir --glob --iglob --type --type-not "
    "--max-count --context --max-depth --sort --replace --pre"
)
_FIND_TESTS = "-name -iname -path -ipath -wholename"


def _cat(call: Call) -> str:
    return call.read(Options(call.arguments).operands)


def _filter(call: Call) -> str:
    options = Options(call.arguments, _VALUED.get(call.name, ""))
    output = call.derived(call.read(options.operands))
    if call.name in ("sort", "iconv") and options.has("-o"):
        call.shell.write(options.values("-o"), output)
    return output


def _measure(call: Call) -> str:
    """Prints facts about files, and nothing of what they hold."""
    files = Options(call.arguments, _VALUED.get(call.name, "")).operands
    call.emit(Activity.READ, call.shell.paths(files), words=["list"] if files else [])
    if call.name != "ls":
        return call.shell.hole()
    names = [word if "*" in word or "." in word[1:] else f"{word}/{SOME_FILES}" for word in files]
    return call.shell.hole(Flow(names=tuple(names or [SOME_FILES])))


def _search(call: Call) -> str:
    options = Options(call.arguments, _SEARCH_VALUED + (" -t -T -r -M" if call.name == "rg" else ""))
    files = options.operands if options.has("-e -f --regexp --file --files") else options.operands[1:]
    if not files and (options.has("-r -R --recursive") or (call.name in ("rg", "ag", "ack") and call.stdin is None)):
        files = ["."]
    for command in options.values("--pre"):
        call.shell.run_text(command, "")
    text = call.read(files)
    if options.has("-l -L --files --files-with-matches"):
        names = [word if "." in word[1:].rpartition("/")[2] else f"{word}/{SOME_FILES}" for word in files]
        return call.shell.hole(Flow(names=tuple(names)))
    return call.shell.hole() if options.has("-c -q --count") else call.derived(text)


def _query(call: Call) -> str:
    """jq and its like: a program, then files."""
    words = list(call.arguments)
    loaded = []
    for index, word in enumerate(call.arguments):
        if among(word, "--arg --argjson --rawfile --slurpfile"):
            loaded += words[index + 2 : index + 3] if word.endswith("file") else []
            words[index : index + 3] = ["-r"] * len(words[index : index + 3])
    options = Options(words, "--indent")
    program, *files = options.operands[among(options.operand(0), "e eval") :] or [""]
    text = call.derived(call.read(files + loaded), *call.arguments)
    if call.name == "yq" and options.has("-i --inplace"):
        call.emit(Activity.EDIT, call.shell.paths(files), Trait.AMENDS, data=program)
    return call.derived(text, call.shell.hole(Flow(secret=True))) if program in ("env", "$ENV") else text


def _awk(call: Call) -> str:
    options = Options(call.arguments, "-F -v -f -i")
    program, *files = ["", *options.operands] if options.has("-f") else options.operands or [""]
    files = [file for file in files if "=" not in file]
    text = call.derived(call.read(files))
    if options.value("-i") == "inplace":
        call.emit(Activity.EDIT, call.shell.paths(files), Trait.AMENDS)
    if "system" in program:
        call.run()
        for command in re.findall(r'system *\( *"([^"]*+)" *\)', program):
            call.shell.run_text(command, "")
    return text


def _sed(call: Call) -> str:
    # BSD sed takes the backup suffix as a word of its own.
    words = [word for word in call.arguments if word and not among(word, ".bak .orig")]
    words = ["-i" if word.startswith("-i") else word for word in words]
    options = Options(words, "-e -f --expression --file")
    scripted = options.has("-e -f --expression --file")
    script = "\n".join(options.values("-e --expression")) if scripted else options.operand(0)
    files = options.operands if scripted else options.operands[1:]
    if not options.has("-i --in-place"):
        return call.derived(call.read(files))
    call.emit(Activity.EDIT, call.shell.paths(files), Trait.AMENDS, data=script)
    return ""


def _recode(call: Call) -> str:
    options = Options(call.arguments, "-w -i -o -in -out -l -s -c -k -pass")
    files = options.values("-i -in") + ([] if call.name == "openssl" else options.operands)
    text = call.read(files)
    output = call.derived(text)
    if options.has("-d -D --decode -r"):
        output = _decoded(call, text)
    if call.name == "openssl":
        call.run(options.operand(0))
        if options.operand(0) == "s_client" and "-connect" in call.arguments[:-1]:
            return call.shell.run_words(["nc", call.arguments[call.arguments.index("-connect") + 1]], call.stdin)
    call.shell.write(options.values("-o -out"), output)
    return output


def _decoded(call: Call, text: str) -> str:
    """Literal text is decoded, behind an empty hole that remembers it was hidden."""
    flow = call.shell.flow(text)._replace(decoded=True)
    hole = call.shell.hole(flow)
    if HOLE not in text:
        try:
            data = bytes.fromhex(text) if call.name == "xxd" else binascii.a2b_base64(text + "==")
            plain = data.decode("ascii")
        except ValueError:
            return hole
        return f"{hole}\n{plain}"
    return hole


def _scramble(call: Call) -> str:
    text = call.read(Options(call.arguments).operands if call.name != "tr" else [])
    flow = call.shell.flow(text)
    hides = bool(text) and HOLE not in text
    return call.shell.hole(flow._replace(decoded=True) if hides else flow)


def _find(call: Call) -> str:
    words = [word for word in call.arguments if not among(word, "-H -L -P -E")]
    start = next((index for index, word in enumerate(words) if word.startswith(("-", "(", "!"))), len(words))
    folders, tests = words[:start] or ["."], words[start:]
    call.emit(Activity.READ, call.shell.paths(folders), words=["list"])
    leaves = _names_found(call, tests)
    call.shell.spend(commands=len(folders) * len(leaves) // 10)
    found = call.shell.hole(Flow(names=tuple(f"{folder}/{leaf}" for folder in folders for leaf in leaves)))
    if "-delete" in tests:
        call.emit(Activity.DELETE, call.shell.paths([found], removed=True), Trait.RECURSIVE)
    outputs = []
    rest = iter(tests)
    for word in rest:
        if among(word, "-exec -execdir -ok -okdir"):
            command = []
            while (part := next(rest, ";")) not in (";", "+"):
                command.append(part.replace("{}", found))
            outputs.append(call.shell.run_words(command, ""))
        elif among(word, "-fprint -fprintf -fls"):
            call.shell.write([next(rest, "")], found)
    return "".join(outputs) or found


def _names_found(call: Call, tests: list[str]) -> list[str]:
    """As globs, within each folder that `find` starts from."""
    patterns = [
        tests[index + 1].rpartition("/")[2]
        for index, word in enumerate(tests[:-1])
        if among(word, _FIND_TESTS)
        and tests[index - 1] not in ("!", "-not")
        and ("-prune" not in tests[index + 2 : index + 3] or not call.has("-o -or"))
    ]
    narrows = call.has("-empty -mtime -mmin -newer -size -regex -iregex -perm -user -atime -ctime -path -ipath")
    return [SOME_FILES if narrows and leaf == "*" else leaf for leaf in patterns or ["*"]]


def _fd(call: Call) -> str:
    split = next((i for i, word in enumerate(call.arguments) if among(word, "-x -X --exec --exec-batch")), None)
    options = Options(call.arguments[:split], "-e -t -d -E --extension --type --exclude --max-depth")
    folders = options.operands[1:] or ["."]
    call.emit(Activity.READ, call.shell.paths(folders), words=["list"])
    found = call.shell.hole(Flow(names=tuple(f"{folder}/{SOME_FILES}" for folder in folders)))
    if split is None:
        return found
    return call.shell.run_words([*(word for word in call.arguments[split + 1 :] if word != "{}"), found], "")


def _report(call: Call) -> str:
    call.emit(Activity.READ)
    return call.shell.hole()


def _date(call: Call) -> str:
    return "0000"  # its output only ever makes part of a name


COMMANDS = table(
    {
        "cat": _cat,
        "head tail less more bat nl tac sort uniq cut paste column fold fmt expand comm join diff cmp od hexdump "
        "strings iconv zcat zless bzcat xzcat shuf colordiff": _filter,
        "ls tree stat file wc du df md5 md5sum sha1sum sha256sum sha512sum shasum cksum eza exa dir": _measure,
        "grep egrep fgrep zgrep rg ag ack": _search,
        "jq yq": _query,
        "awk gawk mawk": _awk,
        "sed gsed": _sed,
        "base64 base32 xxd openssl": _recode,
        "tr rev": _scramble,
        "find": _find,
        "fd fdfind": _fd,
        "whoami id uname hostname uptime ps lsof free nproc type whereis man seq expr bc locale groups w who "
        "netstat ss jobs getconf sw_vers lscpu arch tty cal yes": _report,
        "date": _date,
    }
)
