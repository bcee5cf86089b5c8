"""Links over gRPC, sync and asyncio, with no change to the .proto. Each method is a channel of its own."""

from longshadow.core.model.errors import extra_needed

try:
    import grpc as _grpc  # noqa: F401
except ImportError:
    raise ImportError(extra_needed("grpc", "a link over gRPC")) from None

from longshadow.link.grpc.calls import message_of
from longshadow.link.grpc.client import intercept_channel
from longshadow.link.grpc.server import AioServerInterceptor, ServerInterceptor, join_session

__all__ = ["AioServerInterceptor", "ServerInterceptor", "intercept_channel", "join_session", "message_of"]
