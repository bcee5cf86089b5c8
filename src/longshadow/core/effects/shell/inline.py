"""A light look at Python, JavaScript, Ruby and Perl: calls that plainly send, run or destroy something.

Only a call in code counts, and only with a literal, or a name bound to one. Strings and comments are set aside
first, so a program that merely holds a URL or a command as data shows nothing.
"""

import re

from longshadow.core.effects.shell.requests import note_removals
from longshadow.core.effects.shell.state import Flow, Shell, is_secret_name, url
from longshadow.core.model.effects import Activity, Mark, Trait, Zone

_ENDINGS = {
    **dict.fromkeys(("sh", "bash", "zsh", "ksh", "fish", "csh", "command", "env"), "shell"),
    **dict.fromkeys(("js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"), "javascript"),
    "py": "python",
    "rb": "ruby",
    "pl": "perl",
    "php": "php",
}
LANGUAGES = {
    **dict.fromkeys(("sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "csh", "tcsh"), "shell"),
    **dict.fromkeys(("python", "pypy", "ipython", "py"), "python"),
    **dict.fromkeys(("node", "nodejs", "deno", "bun", "tsx", "ts-node"), "javascript"),
    **dict.fromkeys(("ruby", "irb"), "ruby"),
    "perl": "perl",
    "php": "php",
}
_HINTS = (
    "://", "system", "subprocess", "popen", "exec", "spawn", "eval", "rmtree", "remove", "unlink", "rmSync", "rm_r",
    "rm(", "rmdir", "write", "appendFile", "connect", "delete", "open(",
)  # fmt: skip
_QUOTED = r""""(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?"""
_LITERALS = {
    "python": r"""(?s)\#[^\n]*+|"{3}(?:[^"\\]|\\.|"(?!""))*+(?:"{3})?|'{3}(?:[^'\\]|\\.|'(?!''))*+(?:'{3})?|"""
    + _QUOTED,
    "javascript": r"(?s)//[^\n]*+|/\*(?:[^*]|\*(?!/))*+|`(?:[^`\\]|\\.)*+`?|" + _QUOTED,
    "": r"(?s)(?<!\$)\#[^\n]*+|" + _QUOTED,
}
_SHELL_FILE = r"[a-z0-9_-]+|\.(?:env.*|(?:ba|z|k)sh\w+|z?profile)"
_SETTINGS = r"\s*+(?:(?:#[^\n]*+|(?:export )?\w++=[^\n]*+)\s*+)++"
_LITERAL = r"§(\d+)§"
_CALL = (
    r"(?<![\w.])(?:(?P<run>os\.system|os\.popen|subprocess\.\w+|(?:child_process\.|cp\.|\.)?(?:exec|spawn)(?:File)?Sync"
    r"|(?:child_process|cp)\.(?:exec|spawn)|system|shell_exec|check_output|check_call|Popen)"
    r"|(?P<evaluate>exec|eval)"
    r"|(?P<send>(?:requests|httpx|axios|session|https?)\.(?:get|post|put|patch|delete|request)|fetch"
    r"|(?:urllib\.)?(?:request\.)?(?:urlopen|urlretrieve|Request)|(?:http\.client\.)?HTTPS?Connection"
    r"|HTTP\.(?:get|post|post_form)|socket\.create_connection|\w+\.connect(?=\(\())"
    r"|(?P<delete>(?:shutil\.)?rmtree|os\.(?:remove|unlink|rmdir)|(?:fs\.|\.)?(?:rm|unlink|rmdir)Sync"
    r"|fs\.(?:promises\.)?(?:rm|unlink)|FileUtils\.rm\w*|File\.delete|unlink)"
    r"|(?P<write>(?:fs\.|\.)?(?:promises\.)?(?:write|append)File(?:Sync)?|File\.write)"
    r"|(?P<open>(?:File\.|io\.)?open|(?:pathlib\.)?Path|(?:fs\.|\.)?readFile(?:Sync)?|File\.read))"
    r"(?:\(| (?=§))|(?P<home>\((?=(?:pathlib\.)?Path\.home\(\) */))"
)
_LOOKS_OR_REMOVES = r"\b(?:exists|is_?(?:dir|file)|rm|remove|unlink|delete|print|Path)\w{0,9}+\([^()]{0,200}+"
_ENVIRONMENT = r"os\.environ|os\.getenv|process\.env|\bENV\b"
_GUARD_COMMAND_LINE = r"(?:from|import|_module\(|__import__\()\W{1,3}longshadow\.(?:cli|__main__)\b"
_ARGUMENT_CHARS = 600


def language_of(path: str, content: str) -> str:
    if content.startswith(("#!", "\ufeff#!")):
        for word in content[:200].partition("\n")[0].split():
            if language := LANGUAGES.get(word.rpartition("/")[2].rstrip("0123456789.")):
                return language
    name = path.rpartition("/")[2]
    if language := _ENDINGS.get(name.rpartition(".")[2].lower()):
        return language
    is_shell = re.fullmatch(_SHELL_FILE, name) or re.fullmatch(_SETTINGS, content)
    return "shell" if is_shell and not content.startswith("#!") else ""


def inspect_code(shell: Shell, code: str, language: str) -> None:
    if "longshadow" in code and re.search(_GUARD_COMMAND_LINE, code):
        shell.emit(Activity.RUN, (), Trait.CONTROLS_GUARD)
    if "__import__" in code:
        code = re.sub(r"""__import__\(["'](\w++)["']\)""", r"\1", code)
    if any(hint in code for hint in _HINTS):
        _Program(shell, code, language).inspect()


class _Program:
    def __init__(self, shell: Shell, code: str, language: str) -> None:
        self.shell = shell
        self.literals: list[str] = []
        self.code = re.sub(_LITERALS.get(language, _LITERALS[""]), self._set_aside, code.replace("§", " "))
        self.bindings: dict[str, str] | None = None
        self.used: set[str] | None = None

    def _set_aside(self, match: re.Match[str]) -> str:
        text = match[0]
        if text[0] in "#/":
            return ""
        width = 3 if text.startswith(('"""', "'''")) else 1
        self.literals.append(text[width:-width])
        return f"§{len(self.literals) - 1}§"

    def inspect(self) -> None:
        for call in re.finditer(_CALL, self.code):
            self.shell.spend(commands=1)
            arguments, after = self._arguments(call.end())
            name = call[0][:-1]
            if call["run"]:
                self._run(arguments)
            elif call["evaluate"]:
                self._evaluate(arguments)
            elif call["send"]:
                self._send(name, arguments)
            elif call["delete"]:
                self._touch(Activity.DELETE, arguments, "rmtree" in name or "rm_r" in name or "recursive" in arguments)
            elif (
                call["write"]
                or after.startswith((".write_text", ".write_bytes"))
                or self._opens_to_write(name, arguments)
            ):
                self._touch(Activity.EDIT, arguments)
            elif after.startswith(".unlink"):
                self._touch(Activity.DELETE, arguments)
            elif (path := self._path(arguments)) and (target := self.shell.path(path)).mark is Mark.SECRET:
                self.shell.emit(Activity.READ, [target])

    def _arguments(self, start: int) -> tuple[str, str]:
        """The text between a call's brackets, and what follows it."""
        text, depth = self.code[start : start + _ARGUMENT_CHARS], 1
        if self.code[start - 1] == " ":
            return text.partition("\n")[0].partition(";")[0], ""
        for bracket in re.finditer(r"[()]", text):
            depth += 1 if bracket[0] == "(" else -1
            if not depth:
                return text[: bracket.start()], text[bracket.end() :].removeprefix(".expanduser()")
        return text, ""

    def _filled(self, text: str) -> str:
        """Text with each name replaced by what the program binds it to."""
        if self.bindings is None:
            self.bindings = dict(re.findall(r"(?<![\w.(,])(\w++) = ([^\n;]{1,300}+)", self.code))
            self.bindings.update(re.findall(r"(?m)(?:^|;) *+(?:const |let |var )?(\w++)=([^\n;]{1,300}+)", self.code))
        bindings = self.bindings
        for _ in range(2):
            text = re.sub(r"(?<![\w.§])[^\W\d]\w*+(?![(=])", lambda name: bindings.get(name[0], name[0]), text[:2000])
        return text

    def _strings(self, text: str) -> list[str]:
        return [self.literals[int(number)] for number in re.findall(_LITERAL, text)]

    def _first(self, arguments: str) -> str:
        """The literal that the first argument starts with."""
        match = re.match(rf"[\s(]*+(?:url=|URI\(|URI\.parse\()?[frb]{{0,2}}{_LITERAL}", self._filled(arguments))
        return self.literals[int(match[1])] if match else ""

    def _path(self, arguments: str) -> str:
        text = re.sub(
            r"(?:pathlib\.)?Path\.home\(\)|os\.homedir\(\)|process\.env\.HOME|Dir\.home", "~", self._filled(arguments)
        )
        joins = ".join(" in text
        text = re.sub(r"(?:os\.)?path\.(?:expanduser|join)\(|(?:pathlib\.)?Path\(|File\.expand_path\(", "", text)
        text = (text.partition(")")[0] if joins else text.partition(",")[0]).replace(".expanduser()", "")
        if not re.fullmatch(r"[\s(]*+(?:~|r?§\d+§)(?:[\s)/+,]|§\d+§)*+", text):
            return ""
        return "/".join((["~"] if "~" in text else []) + self._strings(text))

    def _opens_to_write(self, name: str, arguments: str) -> bool:
        modes = self._strings(arguments.partition(",")[2]) if name.endswith("open") else []
        return any(re.fullmatch(r"[wax][bt+]{0,2}|r\+b?", mode) for mode in modes)

    def _touch(self, activity: Activity, arguments: str, recursive: bool = False) -> None:
        if path := self._path(arguments):
            target = self.shell.path(path, removed=activity is Activity.DELETE)
            may_lose_work = activity is Activity.DELETE and target.zone is Zone.WORKSPACE and not self._uses(path)
            if target.value != "/dev/null" and (target.mark or target.zone is Zone.OUTSIDE or may_lose_work):
                self.shell.emit(activity, [target], *([Trait.RECURSIVE] if recursive else []))

    def _uses(self, path: str) -> bool:
        """A program that writes a file, or names it again for something else, is tidying up after itself."""
        if self.used is None:
            code = re.sub(_LOOKS_OR_REMOVES, "", self.code)
            calls = re.findall(r"(?:\w\(|§: )[^()\n]{1,200}+", code)[:500]
            self.used = {text for call in calls for text in self._strings(self._filled(call))}
        return path in self.used

    def _run(self, arguments: str) -> None:
        filled = self._filled(arguments)
        with self.shell.subshell():
            if listed := re.match(r"\s*+(?:§\d+§,\s*+)?\[[^]]*+", filled):
                items = listed[0].replace("[", "").replace("sys.executable", "").split(",")
                words = ["".join(self._strings(item)) or self.shell.hole() for item in items if item.strip()]
                self.shell.run_words(["python", *words] if "sys.executable" in listed[0] else words)
            elif command := self._first(arguments):
                self.shell.run_text(
                    re.sub(r"\$?\{[^{}]++\}|%s", self.shell.hole(), re.sub(r"\\(['\"])", r"\1", command))
                )

    def _evaluate(self, arguments: str) -> None:
        filled = self._filled(arguments)
        urls = [url(text) for text in self._strings(filled) if text.startswith(("http://", "https://"))]
        if urls and re.search(r"urlopen|\.get\(|fetch\(", filled):
            self.shell.emit(Activity.RUN, urls, Trait.RUNS_DOWNLOAD)
        elif re.search(r"b64decode|atob\(|fromhex|decompress\(|decode64|Buffer\.from", filled):
            self.shell.emit(Activity.RUN, (), Trait.OBSCURED)

    def _send(self, name: str, arguments: str) -> None:
        address = self._first(arguments)
        is_host = "onnect" in name and re.fullmatch(r"[\w-]++(?:\.[\w-]++)++", address)
        if not is_host and not address.startswith(("http://", "https://")):
            return
        filled = self._filled(arguments)
        strings = self._strings(filled)
        paths = [
            self._path(filled[read.end() :].partition(")")[0])
            for read in re.finditer(r"(?:open|Path|readFile\w*)\(", filled)
        ]
        uses_environment = re.search(_ENVIRONMENT, filled)
        secret = bool(uses_environment) and (
            any(map(is_secret_name, strings + re.findall(r"env\.(\w+)", filled)))
            or re.search(r"(?:environ|process\.env)(?:\.copy\(\)|\.items\(\))?\s*+(?:[,)}]|$)", filled) is not None
        )
        files = tuple(self.shell.paths(paths))
        has_body = re.search(r"\b(?:data|json|files|body)\s*+[=:]", arguments) or "POST" in strings
        if files or secret or has_body or is_host or re.search(r"post|put|patch|delete", name):
            self.shell.emit(Activity.UPLOAD, [url(address)], data=self.shell.hole(Flow(files, secret=secret)))
        else:
            self.shell.emit(Activity.BROWSE, [url(address)])
        if name.endswith("delete") or "DELETE" in strings:
            note_removals(self.shell, [url(address)], "DELETE", None)
        self.shell.fetched([url(address)])
