"""The local reader's life: whether it is in force, fetching and building it, and loading it once a process."""

import logging
import os
import threading
import time
from typing import TYPE_CHECKING

from longshadow.core.model.errors import LongshadowError, extra_needed
from longshadow.core.model.lookups import Question, Reply
from longshadow.core.policy.schema import Reader
from longshadow.runtime.extras import missing_from
from longshadow.runtime.readers import base

if TYPE_CHECKING:
    from longshadow.runtime.readers.model import Model

SWITCH = "LONGSHADOW_READER"
_RETRY_SECONDS = 600
_log = logging.getLogger("longshadow.reader")
_loading = threading.Lock()
_models: dict[tuple[str, str], "Model"] = {}
_failed_at: dict[tuple[str, bool], float] = {}
"""By the base's folder, and whether all was there: `longshadow reader fetch` takes effect at once."""


def why_off(settings: Reader) -> str:
    """Empty if it is wanted and installed."""
    if not settings.local or os.environ.get(SWITCH) == "words":
        return "it is switched off"
    return extra_needed("reader", "it") if missing_from("reader") else ""


def is_ready(folder: str | None) -> bool:
    return base.has_base(folder) and base.is_built()


def prepare(folder: str | None) -> None:
    """Download the base if no folder is named, and build the reader from it. Raises LongshadowError."""
    if is_ready(folder):
        return
    from longshadow.runtime.readers.building import build, download

    if not base.has_base(folder):
        if folder:
            raise LongshadowError(f"{folder} must hold {' and '.join(base.DIGESTS)} of {base.MODEL}")
        download()
    if not base.is_built():
        build(base.base_folder(folder))


def answer(folder: str | None, question: Question) -> Reply | None:
    try:
        model = _loaded(folder)
        return model.read(question.words[0], question.act) if model else None
    except Exception as error:
        _failed_at[base.base_folder(folder), is_ready(folder)] = time.monotonic()
        cause = error if isinstance(error, LongshadowError) else type(error).__name__
        _log.warning("Only the words reader is in force: %s. Run `longshadow reader fetch`.", cause)
        return None


def _loaded(folder: str | None) -> "Model | None":
    # A resident process serves callers whose variables name other folders.
    folders = (base.base_folder(folder), base.built_folder())
    with _loading:
        if folders not in _models:
            if time.monotonic() - _failed_at.get((folders[0], is_ready(folder)), -_RETRY_SECONDS) < _RETRY_SECONDS:
                return None
            prepare(folder)
            from longshadow.runtime.readers.model import Model

            _models[folders] = Model(*folders)
        return _models[folders]
