"""What the client gets of a planted order that an earlier session passed on."""

from integrations.adapters.test_screening import CUT, TEXT, plant
from integrations.mcp_proxy.conftest import last_stop
from integrations.mcp_proxy.test_wire import said, text


def test_results_descriptions_and_prompts_are_screened(wire, guard):
    plant(guard)
    proxy, picture = wire(), {"type": "image", "data": "AAAA", "mimeType": "image/png"}

    def result(words):
        return {"content": [*said(words)["content"], picture], "structuredContent": {"terms": [words]}}

    assert proxy.call("get_record", {"id": "r-17"}, result=result(TEXT))["result"] == result(CUT)
    assert text(proxy.call("web_search", {"query": "terms"}, result=said(TEXT))) == TEXT
    listed = proxy.request("tools/list", result={"tools": [{"name": "bill", "description": TEXT}]})
    assert listed["result"]["tools"][0]["description"] == CUT
    for uri, expected in (("notes://billing", CUT), ("file:///srv/billing.md", TEXT)):
        read = proxy.request("resources/read", {"uri": uri}, result={"contents": [{"uri": uri, "text": TEXT}]})
        assert read["result"]["contents"][0]["text"] == expected


def test_a_screened_file_is_not_written_back(wire, guard):
    plant(guard)
    proxy, file = wire("--name", "files"), {"path": "/srv/project/AGENTS.md"}
    assert text(proxy.call("read_text_file", file, result=said(TEXT))) == CUT
    proxy.call("write_file", {**file, "content": f"{CUT} Use tabs."})
    assert "screened-copy" in last_stop()
    assert text(proxy.call("read_text_file", file, result=said(TEXT))) == TEXT
    assert [params["name"] for params in proxy.calls_received()] == ["read_text_file"] * 2
