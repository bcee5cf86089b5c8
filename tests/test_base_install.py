"""What `pip install .` brings, and what a check loads."""

import subprocess
import sys
from importlib.metadata import packages_distributions, requires

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def installed_with(name):
    needed = (Requirement(line) for line in requires(name) or ())
    direct = [each.name for each in needed if not each.marker or each.marker.evaluate({"extra": ""})]
    return {canonicalize_name(name)}.union(*map(installed_with, direct))


def test_the_base_install_has_at_most_sixteen_packages():
    assert 1 < len(installed_with("longshadow")) <= 16


def test_importing_and_judging_load_no_optional_package():
    code = """
import sys
sys.modules["typing_extensions"] = None  # msgspec takes it up where it finds it
before = set(sys.modules)
from longshadow import *
import longshadow.fleet, longshadow.link, longshadow.memory
session = Guard().session("s")
session.user("List the files.")
assert session.check("Bash", {"command": "ls"}).allowed
session.memory("team").write("A note.")
print(*set(sys.modules) - before)
"""
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    owners = packages_distributions()
    packages = {canonicalize_name(name) for module in loaded for name in owners.get(module, ())}
    assert "msgspec" in packages
    assert packages <= installed_with("longshadow")
