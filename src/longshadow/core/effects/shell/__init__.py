"""What shell text would do. docs/reference/shell.md says what is followed and what is not."""

from collections.abc import Callable

from longshadow.core.effects.shell.inline import inspect_code, language_of
from longshadow.core.effects.shell.state import Shell
from longshadow.core.effects.shell.tasks import tasks_in
from longshadow.core.effects.shell.walk import Walker
from longshadow.core.model import limits
from longshadow.core.model.effects import Action, Activity, Channel, Effect, Place
from longshadow.core.model.errors import LimitError

__all__ = ["code_effect", "script_actions", "shell_actions", "shell_effect", "task_actions"]

_OTHER_BRANCHES = 8


def shell_actions(command: str, place: Place) -> tuple[Action, ...]:
    """What a command line would do, in order; never empty. Raises LimitError past the limits."""
    return shell_effect(command, place).actions


def shell_effect(command: str, place: Place, folder: str = "") -> Effect:
    """The actions of a command line started in `folder`, and where its output comes from."""
    _check_size(command)

    def follow(shell: Shell) -> None:
        shell.cwd = folder
        shell.run_text(_without_private_marks(command))

    return _effect(follow, place, Activity.READ)


def code_effect(code: str, language: str, place: Place) -> Effect:
    """RUN, and whatever a light inspection of a program's text shows."""

    def follow(shell: Shell) -> None:
        shell.emit(Activity.RUN)
        inspect_code(shell, _without_private_marks(code), language)

    return _effect(follow, place, Activity.RUN)


def script_actions(path: str, content: str, place: Place) -> tuple[Action, ...]:
    """What a file would do if it were run; empty for anything but a script. Raises LimitError past the limits."""
    language = language_of(path, content)
    if not language:
        return ()

    def follow(shell: Shell) -> None:
        if language == "shell":
            _check_size(content)
            shell.variables["0"] = shell.variables["BASH_SOURCE"] = path
            shell.arrays["BASH_SOURCE"] = [path]
            shell.run_text(_without_private_marks(content.removeprefix("\ufeff")))
        else:
            inspect_code(shell, _without_private_marks(content), language)

    return _effect(follow, place, None).actions


def task_actions(path: str, content: str, place: Place) -> dict[str, tuple[Action, ...]]:
    """What each target of a makefile, or script of a package, would do. Raises LimitError past the limits."""
    tasks = tasks_in(path, content)
    if len(tasks) > limits.TARGETS or sum(map(len, tasks.values())) > limits.SHELL_CHARS:
        raise LimitError(f"the file defines more than {limits.TARGETS:,} tasks, or too much shell text")
    folder = path.rpartition("/")[0]
    return {task: shell_effect(script, place, folder).actions for task, script in tasks.items()}


def _walked(follow: Callable[[Shell], None], shell: Walker) -> Walker:
    try:
        follow(shell)
        shell.finish()
    except RecursionError:
        raise LimitError("the shell text is nested too deeply") from None
    return shell


def _effect(follow: Callable[[Shell], None], place: Place, otherwise: Activity | None) -> Effect:
    """The text is followed again for each doubt about what its names stand for, and every reading counts."""
    shell = last = _walked(follow, Walker(place))
    readings = []
    if shell.may_inherit:  # some clients keep one shell alive, and some start a new one for each call
        readings.append(last := _walked(follow, Walker(place, inherits=True)))
    doubts = list(last.overrides)
    for at in range(len(doubts))[-_OTHER_BRANCHES:]:
        readings.append(_walked(follow, Walker(place, inherits=shell.may_inherit, skipped=doubts[at:])))
    for reading in readings:
        shell.actions.update(reading.actions)
        shell.commands.update(reading.commands)
        shell.channel = reading.channel if reading.channel is Channel.WEB else shell.channel
    if otherwise and last.met_error and all(action.activity is Activity.READ for action in shell.actions):
        shell.emit(Activity.RUN)
    if otherwise and not shell.actions:
        shell.emit(otherwise)
    actions = tuple(shell.actions)
    telling = tuple(
        action
        for action in actions
        if action.activity is not Activity.READ or action.targets or action.words or action.environment
    )
    return Effect(telling or actions, shell.channel, tuple(last.definitions.items()), tuple(shell.commands))


def _check_size(text: str) -> None:
    if len(text) > limits.SHELL_CHARS:
        raise LimitError(f"the shell text is longer than {limits.SHELL_CHARS:,} characters")


def _without_private_marks(text: str) -> str:
    """Text cannot be allowed to forge a hole or a here-document. Bash itself drops NUL."""
    if not text.isascii():
        for mark in "\ue000\ue001\ue002\ue003":
            text = text.replace(mark, "\ufffd")
    return text.replace("\0", "")
