"""Reporting an erasure that has yet to reach a wrapped store."""

from longshadow.cli.terminal import say
from longshadow.reports.wording import counted
from longshadow.store.notes.wrapped import LeftBehind


def say_how_far(done: str, left: list[LeftBehind]) -> bool:
    """Returns whether it is known to be unfinished."""
    is_unfinished = any(each.is_certain for each in left)
    say(f"Not finished. {done} in the guard's own store only." if is_unfinished else f"{done}.")
    for space, notes, is_certain in left:
        if is_certain:
            say(f"The wrapped store of the space {space!r} is still behind on {counted(notes, 'note')}.")
        else:
            say(f"If you wrap a store for the space {space!r}, it is still behind on {counted(notes, 'note')}.")
    if left:
        say("A program that uses that store catches it up; its `tidy()` does so at once.")
    return is_unfinished
