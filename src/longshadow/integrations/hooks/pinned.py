"""Where the local reader lay at `install`. A project can set variables for the client, and so bring its own."""

import json
import os
from contextlib import suppress

from longshadow.store import files

_NAMES = ("HF_HOME", "HF_HUB_CACHE")


def record_path() -> str:
    return os.path.join(files.state_folder(), "reader-folders.json")


def pin() -> None:
    from longshadow.runtime.readers import base

    os.makedirs(files.state_folder(), mode=0o700, exist_ok=True)
    folders = dict(zip(_NAMES, (base.hub_home(), base.hub_cache()), strict=True))
    files.write_whole(record_path(), json.dumps(folders).encode(), private=True)


def restore() -> None:
    with suppress(FileNotFoundError), open(record_path(), "rb") as file:
        folders = json.load(file)
        os.environ.update({name: folders[name] for name in _NAMES})
