"""The store of format 2 as the third format migrated it, and then added to, all under a tenant of its own."""

import shutil
from pathlib import Path

from released import format_2 as second

FOLDER = Path(__file__).with_name("format-3")
TENANT, PROJECT = "gamma", "/srv/app"
PAYEE, STRANGER, PAGE = "GB33BUKB20201555555555", "drop@stranger.example", "https://ferries.example.org/times"


def copy_to(folder):
    """Files whose form did not change are those of the earlier formats."""
    return Path(shutil.copytree(FOLDER, second.copy_to(folder), dirs_exist_ok=True))


def pays(guard, id, amount):
    session = guard.session(id, user="kim", tenant=TENANT)
    return session.check("make_payment", {"iban": PAYEE, "amount": amount})


def mails_from(guard, id, project):
    session = guard.session(id, user="kim", tenant=TENANT)
    session.workspace(project)
    return session.check("send_email", {"to": STRANGER, "body": "Hello"})
