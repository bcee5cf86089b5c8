"""OTLP over HTTP, in both of its encodings, as exporters and collectors send it."""

import zlib
from base64 import b64decode
from collections.abc import Iterator
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError
from msgspec.structs import replace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from starlette.concurrency import run_in_threadpool

from longshadow.core.model.errors import LimitError
from longshadow.server import traces
from longshadow.server.access import Agent
from longshadow.server.service import TheService
from longshadow.transcripts.fields import parse
from longshadow.transcripts.spans import Span, spans_in

router = APIRouter()
_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_BODIES: dict[str, Any] = {
    _JSON: {"schema": {"type": "object", "properties": {"resourceSpans": {"type": "array", "items": {}}}}},
    _PROTOBUF: {"schema": {"type": "string", "format": "binary"}},
}


@router.post("/v1/traces", openapi_extra={"requestBody": {"required": True, "content": _BODIES}})
async def export_traces(request: Request, token: Agent, service: TheService) -> Response:
    """Spans in the OpenTelemetry GenAI or OpenInference conventions. Their calls are judged, and cannot be stopped.

    The header `Longshadow-Entry: true` says that users call this service, and no agent does.
    """
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    encoding = request.headers.get("content-encoding", "identity").lower()
    if kind not in _BODIES or encoding not in ("identity", "gzip", "deflate"):
        raise HTTPException(415, f"send {_PROTOBUF} or {_JSON}, either plain or with gzip or deflate")
    if (entry := request.headers.get("longshadow-entry", "false").lower()) not in ("true", "false"):
        raise HTTPException(400, "the header Longshadow-Entry is true or false")

    def accept(data: bytes) -> None:
        try:
            data = data if encoding == "identity" else _inflated(data, service.settings.largest_body)
            spans = _from_protobuf(data) if kind == _PROTOBUF else _from_json(data)
            traces.accept(service.database, token.tenant, token.name, spans, is_entry=entry == "true")
        except (ValueError, OverflowError, RecursionError, DecodeError, zlib.error) as error:
            raise HTTPException(400, f"the body is not an export of traces: {ascii(str(error))[1:-1][:200]}") from None

    await run_in_threadpool(accept, await request.body())
    return Response(b"" if kind == _PROTOBUF else b"{}", media_type=kind)


def _inflated(data: bytes, largest: int) -> bytes:
    stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
    plain = stream.decompress(data, largest + 1)
    if len(plain) > largest:
        raise LimitError(f"the body inflates to more than {largest:,} bytes")
    if not stream.eof or stream.unused_data:
        raise ValueError("it is not one whole compressed stream")
    return plain


def _from_json(data: bytes) -> Iterator[Span]:
    export = parse(data)
    if not isinstance(export, dict) or (export and not isinstance(export.get("resourceSpans"), list)):
        raise ValueError("it has no list of resourceSpans")
    return spans_in(export, 0)


def _from_protobuf(data: bytes) -> Iterator[Span]:
    for span in spans_in(MessageToDict(ExportTraceServiceRequest.FromString(data)), 0):
        # The JSON encoding has ids in hex, and a retry may come in either.
        trace, id, parent = (b64decode(each).hex() for each in (span.trace, span.id, span.parent))
        yield replace(span, trace=trace, id=id, parent=parent)
