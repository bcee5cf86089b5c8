"""OpenCode has no hooks in its settings. Ours are a table at the top of a plugin, which runs them."""

import os

from longshadow.integrations.hooks.settings_file import SettingsError, SettingsFile

_OPENING = "// Longshadow's plugin. `longshadow install opencode` writes it anew, and `uninstall` removes it.\n"
_OPENING += "const settings = "
_CLOSING = ";\n\n"


def _code() -> str:
    with open(os.path.join(os.path.dirname(__file__), "opencode_plugin.js"), encoding="utf-8") as file:
        return file.read()


class PluginFile(SettingsFile):
    is_current = True
    """Its code is this version's."""

    def _read(self) -> str:
        if not (whole := super()._read()):
            return ""
        if not whole.startswith(_OPENING):
            raise SettingsError(f"{self.path} is not Longshadow's plugin; give it another name and try again")
        table, _, code = whole.removeprefix(_OPENING).partition(_CLOSING)
        self.is_current = code == _code()
        return table

    def _has_changed(self) -> bool:
        return super()._has_changed() or not self.is_current

    def _whole(self) -> str:
        return f"{_OPENING}{self._text.strip()}{_CLOSING}{_code()}"
