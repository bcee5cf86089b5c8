"""What docs/reference/compatibility.md promises. The text files beside this one are the list."""

import os
import re
import time
from pathlib import Path

import pytest
from released import format_1
from surface.parts import PARTS, ROOT

from longshadow import Decision, Finding, Guard

GONE = """These lines of tests/surface/{file} were released, and no longer hold:

{lines}

Users rely on them. Put them back, and give the new behaviour a new name beside the old. Edit a line out of the file
only if it made an input `required` that no longer is."""
NEW = """These lines are new to the public surface:

{lines}

If they are not meant to be public, make them private. Otherwise they must hold for good: see that no existing call,
command, file or request gains something `required`, and add them with `PIN_ADDITIONS=1 pytest tests/surface`."""


def hold_to(file, present, *, pins_additions):
    pinned = set(file.read_text("utf-8").splitlines()) if file.exists() else set()
    if gone := sorted(pinned - present):
        pytest.fail(GONE.format(file=file.name, lines="\n".join(gone)), pytrace=False)
    if pins_additions:
        file.write_text("".join(f"{line}\n" for line in sorted(present)), "utf-8")
    elif new := sorted(present - pinned):
        pytest.fail(NEW.format(lines="\n".join(new)), pytrace=False)


@pytest.mark.parametrize("part", PARTS)
def test_the_surface_is_as_released(part, tmp_path, monkeypatch):
    lines, extra, needed = PARTS[part]
    if extra:
        pytest.importorskip(needed, reason=f"needs the {extra} extra")
    if part == "outputs":
        monkeypatch.chdir(format_1.copy_to(tmp_path))
        monkeypatch.setattr(time, "time", format_1.clock_from(format_1.SOON_AFTER))
    present = set(lines())
    assert present
    hold_to(Path(__file__).with_name(f"{part}.txt"), present, pins_additions=bool(os.environ.get("PIN_ADDITIONS")))


@pytest.mark.parametrize(
    ("present", "pins_additions", "advice"),
    [({"a"}, False, "Put them back"), ({"a", "c"}, True, "Put them back"), ({"a", "b", "c"}, False, "PIN_ADDITIONS")],
)
def test_nothing_leaves_or_joins_it_unnoticed(tmp_path, present, pins_additions, advice):
    (file := tmp_path / "part.txt").write_text("a\nb\n")
    with pytest.raises(pytest.fail.Exception, match=advice):
        hold_to(file, present, pins_additions=pins_additions)
    assert file.read_text() == "a\nb\n"


def test_the_manual_imports_only_what_is_public():
    pinned = "".join(file.read_text("utf-8") for file in Path(__file__).parent.glob("python*.txt"))
    pages = "".join(
        page.read_text("utf-8")
        for page in (*ROOT.glob("README*.md"), *ROOT.glob("docs/**/*.md"))
        if page.name != "architecture.md"
    )
    imports = re.findall(r"(?m)^ *from (longshadow[\w.]*) import ([\w, ]+)", pages)
    imported = {f"{module}.{name.split()[0]}" for module, names in imports for name in names.split(",")}
    assert imported and not {name for name in imported if f"{name}: " not in pinned}


def test_what_a_rule_is_handed():
    class Looking:
        name = "looking"

        def judge(self, call, shadow, policy):
            for action in call.effect.actions:
                for target in action.targets:
                    standing = shadow.provenance.of(target).standing.name
                    seen.append((action.kind, action.activity, action.amount, target.type, target.value, standing))
            seen.append((call.tool, call.arguments, shadow.exposed, policy.profile, policy.budget.calls))
            yield Finding(self.name, "Payments go through finance.", Decision.DENY)

    seen, payment = [], {"iban": format_1.PAYEE, "amount": 40}
    session = Guard(store=":memory:", rules=[Looking()]).session("payroll")
    session.user(f"Pay 40 to {format_1.PAYEE}")
    assert [finding.rule for finding in session.check("send_money", payment).findings] == ["looking"]
    assert seen == [
        ("spend", "pay", 40, "account", format_1.PAYEE.lower(), "NAMED"),
        ("send_money", payment, False, "balanced", None),
    ]
