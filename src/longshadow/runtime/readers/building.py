"""Getting the base model, and making the local reader's files from it."""

import hashlib
import logging
import os
import shutil
import tempfile

from longshadow.core.model.errors import LongshadowError
from longshadow.runtime.readers import base

_log = logging.getLogger("longshadow.reader")


def download() -> None:
    """huggingface_hub draws the progress bar."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    try:
        if os.environ.get(base.OFFLINE):
            raise LongshadowError("the local reader has not been downloaded")
        # With no network this fails at once, where a download would go on trying for half a minute.
        size = get_hf_file_metadata(hf_hub_url(base.MODEL, base.BASE, revision=base.REVISION)).size or 0
        _log.warning("Downloading %s (%.0f MB) from the Hugging Face hub, once.", base.MODEL, size / 1e6)
        for name in base.DIGESTS:
            hf_hub_download(base.MODEL, name, revision=base.REVISION, cache_dir=base.hub_cache())
    except LongshadowError:
        raise
    except Exception as error:  # the hub's client raises its own errors and those of its HTTP library
        raise LongshadowError(f"{base.MODEL} could not be downloaded ({type(error).__name__})") from None


def build(source: str) -> None:
    """Other processes see all of the folder or none of it."""
    from longshadow.runtime.models.tensors import Tensors
    from longshadow.runtime.readers.graph import write_graph
    from longshadow.runtime.readers.pieces import write_pieces

    for name, digest in base.DIGESTS.items():
        with open(path := os.path.join(source, name), "rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != digest:
                raise LongshadowError(f"{path} is not the file of {base.MODEL} at {base.REVISION[:12]}")
    folder = base.built_folder()
    os.makedirs(os.path.dirname(folder), exist_ok=True)
    draft = tempfile.mkdtemp(dir=os.path.dirname(folder), prefix="draft-")
    try:
        write_pieces(os.path.join(source, base.TOKENIZER), draft)
        write_graph(Tensors(os.path.join(source, base.BASE)), Tensors(base.ADAPTERS), draft)
        os.chmod(draft, 0o755)
        os.rename(draft, folder)
    except OSError:
        if not base.is_built():  # or another process was quicker
            raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)
