"""Every link of the dashboard works on what the released formats stored."""

import html
import re
import time

import pytest
from released import format_1, format_2
from serving import serving
from visiting import logged_in

from longshadow.store import upkeep


def statuses(person):
    """Of each page that links lead to, by its address."""
    found, left = {}, ["/"]
    while left:
        if (path := left.pop()) not in found:
            found[path] = (page := person.get(path)).status_code
            left += map(html.unescape, re.findall(r'<a [^>]*?href="(/[^"#]*)', page.text))
    return found


@pytest.mark.parametrize("released", [format_1, format_2])
def test_no_link_leads_to_an_error(released, tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", format_1.clock_from(format_1.SOON_AFTER))
    with serving(released.copy_to(tmp_path) / "longshadow.db", rate=10_000) as server:
        server.tally()
        found = {}
        for tenant in {session.tenant for session in upkeep.sessions(server.service.database)}:
            found |= {(tenant, path): code for path, code in statuses(logged_in(server, tenant=tenant)).items()}
    assert {"/approval", "/note", "/session", "/trace"} <= {path.partition("?")[0] for _, path in found}
    assert {page: code for page, code in found.items() if code != 200} == {}
