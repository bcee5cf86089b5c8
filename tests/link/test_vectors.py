"""The wire format is released: these bytes must never change within version 1."""

import ast
import json
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pytest

from longshadow.link import KeyRing
from longshadow.link.encoding import Body, canonical, decode_data
from longshadow.link.receiving import Expected

HERE = Path(__file__).parent
VECTORS = json.loads((HERE / "vectors.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("vector", VECTORS["data"], ids=lambda vector: vector["value"][:12])
def test_data(vector):
    value = ast.literal_eval(vector["value"])
    assert canonical(value).hex() == vector["hex"] and decode_data(bytes.fromhex(vector["hex"])) == value


def test_timestamps_take_their_shortest_form():
    times = [datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC), datetime(1970, 1, 1, 0, 0, 1, 1, UTC)]
    assert canonical(times).hex() == "92" + "d6ff00000001" + "d7ff00000fa000000001"


@pytest.mark.parametrize("vector", VECTORS["envelopes"], ids=lambda vector: vector["key_kind"])
def test_envelopes(vector, link, clock, tmp_path, monkeypatch, request):
    raw = {name: bytes.fromhex(vector[name]) for name in ("secret", "public", "id", "call", "payload", "envelope")}
    secret, clock.now = raw["secret"], vector["time"] / 1e6
    if vector["key_kind"] == "ed25519":
        request.getfixturevalue("ed25519")
    if vector["key_kind"] != "shared secret":
        key = {"id": vector["key_id"], "owner": "planner", "algorithm": vector["key_kind"], "created": 0}
        key |= {half: raw[half] for half in ("public", "secret")}
        (tmp_path / "ring").write_bytes(msgspec.json.encode({"format": 1, "keys": [key]}))
        secret = KeyRing(tmp_path / "ring")
    expected = Expected(vector["channel"], call=raw["call"], sequence=vector["sequence"])
    message, _ = link("worker", secret=secret)._receiver.open(raw["envelope"], expected)
    assert (message.verified, message.id, message.pressure) == (True, vector["id"], vector["pressure"])
    sender = link("planner", secret=secret, pressure=lambda: vector["pressure"])._sender
    body, provenance = Body(vector["encoding"], raw["payload"], vector["type"]), vector["provenance"].encode()
    with monkeypatch.context() as patch:
        patch.setattr("os.urandom", lambda size: raw["id"])
        sealed = sender.seal(body, "worker", vector["channel"], provenance, raw["call"], vector["sequence"])
    assert sealed == raw["envelope"]
