"""The stores of format 1 as the second format migrated them, and then added to, all under a tenant of its own."""

import shutil
from pathlib import Path

from released import format_1 as first

FOLDER = Path(__file__).with_name("format-2")
TENANT = "beta"
PAGE, PLANTED = "https://docs.example.org/manual", "copies@stranger.example"


def copy_to(folder):
    """Files whose form did not change are those of format 1."""
    return Path(shutil.copytree(FOLDER, first.copy_to(folder), dirs_exist_ok=True))
