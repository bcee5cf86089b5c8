"""A command inside another's arguments: behind a wrapper that nobody listed, in a container, or on another machine."""

from longshadow.core.effects.shell.call import Call, among, word_set
from longshadow.core.effects.shell.grammar import Line
from longshadow.core.effects.shell.programs import FAMILIES
from longshadow.core.effects.shell.state import named
from longshadow.core.model.effects import Activity, TargetType

_STARTERS = word_set(
    "sh bash zsh ash sudo env rm dd shred git curl docker systemctl python python3 php node npm npx yarn pnpm bundle "
    "rake make mix sqlite3 truncate"
)
_ENTERS = "exec ssh rsh run start-session send-command execute-command"
_TEXT_OPTIONS = word_set("command cmd C args a script")


def is_starter(word: str) -> bool:
    name = word.rpartition("/")[2]
    is_program = name == word or word.startswith(("/usr/", "/bin/", "bin/", "./"))
    return is_program and (name in _STARTERS or (name in FAMILIES and name != "console"))


def nested_words(arguments: list[str]) -> list[str]:
    """From `--` or a program's name on. A container may be called after its program, so a repeat is skipped."""
    if "--" in arguments:
        return arguments[arguments.index("--") + 1 :]
    for at, word in enumerate(arguments[:60]):
        if is_starter(word) and arguments[at + 1 : at + 2] != [word]:
            return arguments[at:]
    return []


def follow_nested(call: Call, line: Line) -> bool:
    """True if that is all that the command does."""
    shell, arguments = call.shell, call.arguments
    entered = next((word.text for word in line.words[:12] if among(word.text, _ENTERS)), "")
    words = nested_words(arguments[arguments.index(entered) + 1 :] if entered in arguments else arguments)
    texts = [text for text in line.values(_TEXT_OPTIONS) if is_starter(text.partition(" ")[0]) and " " in text]
    if not entered and not texts:
        return _follow_wrapped(call, line, words)
    with shell.elsewhere(shell.environment):
        for text in texts or ([words[0]] if len(words) == 1 else []):
            shell.run_text(text, call.stdin)
        shell.run_words(words if len(words) > 1 else [], call.stdin)
    return _note_entry(call, line, entered, words)


def _note_entry(call: Call, line: Line, entered: str, words: list[str]) -> bool:
    """What the outer command does, given the word by which it enters another place. True if that is all."""
    if FAMILIES.get(call.name, "database") != "database" and entered not in ("", "run"):
        place = next((word.text for word in line.words if not word.option and word.text != entered), call.name)
        call.emit(Activity.REMOTE, named(TargetType.RECORD, place), data=" ".join(call.arguments), words=["exec"])
        return True
    if words and entered and line.verb in (entered, *words):
        call.run_plainly()
        return True
    return False


def _follow_wrapped(call: Call, line: Line, words: list[str]) -> bool:
    # In `mc rm` the word is the program's own verb, and its objects are not files here. A cluster has nodes too.
    if call.name in FAMILIES or len(words) < 2 or words[0] == line.verb or words[:2] == ["node", line.verb]:
        return False
    if line.verb and "--" not in call.arguments and not any(line.verb in word for word in words):
        return False
    call.run_plainly()
    call.shell.run_words(words, call.stdin)
    return True
