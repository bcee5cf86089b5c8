"""A client's JSON settings, edited in place so that comments, layout and line ends stay as the user left them."""

import json
import os
import re
import stat
from contextlib import suppress
from typing import Any, NamedTuple

from longshadow.core.model.errors import LongshadowError

Path = tuple[str | int, ...]

_LARGEST = 16 * 1024 * 1024
_BOM = "\ufeff"
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|(//[^\r\n]*+|/\*.*?(?:\*/|\Z))', re.DOTALL)
_GAP = re.compile(r"[\s,:]*+")
_decode = json.JSONDecoder().raw_decode


class SettingsError(LongshadowError):
    """A settings file cannot be read or changed. It is as it was."""


class _Item(NamedTuple):
    key: str | int
    start: int
    """Of the key, in an object."""
    value: int
    end: int


class SettingsFile:
    """A missing or blank file reads as `{}`. Raises SettingsError."""

    def __init__(self, path: str, *, comments: bool = False) -> None:
        self.path, self._comments = path, comments
        original = self._read()
        self._bom = _BOM if original.startswith(_BOM) else ""
        self._newline = "\r\n" if "\r\n" in original else "\n"
        indented = re.search(r'^([ \t]+)"', original, re.MULTILINE)
        self._indent = indented[1] if indented else "  "
        self._set_text(original.removeprefix(_BOM))
        self._saved = self._text

    def _read(self) -> str:
        if not os.path.exists(self.path):
            return ""
        if not os.path.isfile(self.path) or os.path.getsize(self.path) > _LARGEST:
            raise SettingsError(f"{self.path} is not a file of settings")
        try:
            with open(self.path, encoding="utf-8", newline="") as file:
                return file.read()
        except OSError as error:
            raise SettingsError(f"{self.path} cannot be read: {error.strerror}") from None
        except UnicodeDecodeError:
            raise SettingsError(f"{self.path} is not UTF-8 text; save it as UTF-8 and try again") from None

    def _set_text(self, text: str) -> None:
        # The same text with blanks for comments, so that positions in it hold for both.
        bare = _STRING_OR_COMMENT.sub(_blanked, text) if self._comments else text
        if not bare.strip():
            opening = text.rstrip() + self._newline if text.strip() else ""
            text, bare = f"{opening}{{}}{self._newline}", " " * len(opening) + "{}" + self._newline
        try:
            data = json.loads(bare)
        except (ValueError, RecursionError) as error:
            raise SettingsError(f"{self.path} is not valid JSON ({error}); mend it and try again") from None
        if not isinstance(data, dict):
            raise SettingsError(f"{self.path} must hold a JSON object; mend it and try again")
        self._text, self._bare = text, bare
        self.data: dict[str, Any] = data

    def add(self, path: Path, value: Any, key: str | None = None) -> None:
        """Append to the array at `path` or, with a key, to the object."""
        start, end = self._span(path)
        items, text = self._items(start), self._text
        margin = self._newline + self._indent * len(path)
        name = "" if key is None else f"{json.dumps(key)}: "
        entry = margin + self._indent + name + self._render(value, len(path) + 1)
        at = len(text[: end - 1].rstrip())  # after any comment that follows the last item
        closing = text[at : end - 1] if items or "\n" in text[at : end - 1] else margin
        head = f"{text[: items[-1].end]},{text[items[-1].end : at]}" if items else text[:at]
        self._set_text(head + entry + closing + text[end - 1 :])

    def replace(self, path: Path, value: Any) -> None:
        start, end = self._span(path)
        self._set_text(self._text[:start] + self._render(value, len(path)) + self._text[end:])

    def remove(self, path: Path) -> None:
        """Comments in and around the item stay."""
        opening, closing = self._span(path[:-1])
        items, text = self._items(opening), self._text
        item = [each for each in items if each.key == path[-1]][-1]
        comments = [found[1] for found in _STRING_OR_COMMENT.finditer(text, item.start, item.end) if found[1]]
        kept = "".join(comment + self._newline for comment in comments)
        before, after = text[: item.start], text[item.end :]
        if item is not items[-1]:
            after = after[: (comma := self._bare.index(",", item.end) - item.end)] + after[comma + 1 :]
        elif len(items) > 1:
            before = before[: (comma := self._bare.rindex(",", 0, item.start))] + before[comma + 1 :]
        elif not kept and not (text[opening + 1 : item.start] + text[item.end : closing - 1]).strip():
            before, after = text[: opening + 1], text[closing - 1 :]
        # The line end before the item may be all that closes a comment.
        follows_comment = self._bare[len(text[: item.start].rstrip()) - 1].isspace()
        if not kept and (after.startswith(("\r", "\n")) or not follows_comment):
            before = before.rstrip()
        self._set_text(before + kept + after)

    def save(self) -> bool:
        """All at once, through any link, with the mode and owner it had. False if nothing has changed."""
        import tempfile

        if not self._has_changed():
            return False
        target, temporary = os.path.realpath(self.path), ""
        try:
            os.makedirs(os.path.dirname(target), exist_ok=True)
            old = os.stat(target) if os.path.exists(target) else None
            if old and not os.access(target, os.W_OK):
                raise SettingsError(f"{target} is read-only")
            descriptor, temporary = tempfile.mkstemp(".tmp", f".{os.path.basename(target)}.", os.path.dirname(target))
            with open(descriptor, "w", encoding="utf-8", newline="") as file:
                file.write(self._whole())
                file.flush()
                if old:
                    with suppress(PermissionError):
                        os.fchown(descriptor, old.st_uid, old.st_gid)
                    os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
                os.fsync(descriptor)
            os.replace(temporary, target)
        except OSError as error:
            raise SettingsError(f"{target} cannot be written: {error.strerror}") from None
        finally:
            with suppress(FileNotFoundError):
                os.unlink(temporary)
        self._saved = self._text
        return True

    def delete(self) -> None:
        try:
            os.unlink(self.path)
        except OSError as error:
            raise SettingsError(f"{self.path} cannot be removed: {error.strerror}") from None

    def _has_changed(self) -> bool:
        return self._text != self._saved

    def _whole(self) -> str:
        return self._bom + self._text

    def _render(self, value: Any, depth: int) -> str:
        return json.dumps(value, indent=self._indent).replace("\n", self._newline + self._indent * depth)

    def _span(self, path: Path) -> tuple[int, int]:
        start, end = self._bare.index("{"), len(self._bare.rstrip())
        for step in path:
            _, _, start, end = [item for item in self._items(start) if item.key == step][-1]  # as a parser would choose
        return start, end

    def _items(self, opening: int) -> list[_Item]:
        bare, items = self._bare, list[_Item]()
        at = self._skip(opening + 1)
        while bare[at] not in "]}":
            key, after_key = _decode(bare, at) if bare[opening] == "{" else (len(items), at)
            value = self._skip(after_key)
            items.append(_Item(key, at, value, _decode(bare, value)[1]))
            at = self._skip(items[-1].end)
        return items

    def _skip(self, at: int) -> int:
        gap = _GAP.match(self._bare, at)
        return gap.end() if gap else at


def _blanked(found: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", found[0]) if found[1] else found[0]
