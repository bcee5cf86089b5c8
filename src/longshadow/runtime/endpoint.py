"""One request to an OpenAI-compatible or Anthropic endpoint, with a deadline that holds however the server behaves."""

import os
import time
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from longshadow.core.model.errors import LongshadowError
from longshadow.core.policy.schema import Reader, Reviewer
from longshadow.runtime import http_client

T = TypeVar("T")
REPLY_TOKENS = 600
_LARGEST_REPLY = 1024 * 1024
_FAILURES_TO_REST, _REST_SECONDS = 3, 30.0


class EndpointError(LongshadowError):
    """Its text is ours alone: nothing that the server said is in it."""

    def __init__(self, cause: str, status: int = 0) -> None:
        super().__init__(cause)
        self.status = status


class Borrowed(NamedTuple):
    """A client's way in to an endpoint, used in place of the key that the settings name."""

    headers: Mapping[str, str]
    query: str


class Meter(Struct):
    """The tokens and the time that one piece of reviewing may take, over all of its requests."""

    left: int
    deadline: float
    used: int = 0


class _Message(Struct):
    content: str | None = None


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None


class _Usage(Struct):
    total_tokens: int = 0


class _Completion(Struct):
    choices: list[_Choice]
    usage: _Usage | None = None


class _Block(Struct):
    text: str = ""


class _AnthropicMessage(Struct):
    content: list[_Block]
    stop_reason: str | None = None


def decoded(text: str, form: type[T]) -> T:
    """A model's reply, checked against `form`. Raises EndpointError."""
    try:
        return msgspec.json.decode(text.strip().removeprefix("```json").strip("`\n"), type=form)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise EndpointError("its reply was malformed") from None


class Endpoint:
    def __init__(self, settings: Reviewer | Reader, api: str = "openai", borrowed: Borrowed | None = None) -> None:
        self._borrowed = borrowed
        self._settings, self._is_anthropic = settings, api == "anthropic"
        route = "/messages" if self._is_anthropic else "/chat/completions"
        self._url = (settings.url or "").rstrip("/").removesuffix(route) + route
        if borrowed and borrowed.query:
            self._url += f"?{borrowed.query}"
        self._failures, self._rests_until, self._plain = 0, 0.0, False

    def ask(self, system: str, user: str, form: type[T], meter: Meter) -> T:
        """The reply, checked against `form`. Raises EndpointError."""
        estimate = len((system + user).encode()) // 3
        if meter.used + estimate + REPLY_TOKENS > meter.left:
            raise EndpointError("it has used up this session's tokens")
        if time.monotonic() < self._rests_until:
            raise EndpointError("it is being left alone after repeated failures")
        if time.monotonic() >= meter.deadline:
            raise self._late()
        try:
            body = self._complete(system, user, form, meter.deadline)
        except EndpointError as error:
            self._failures += 1
            if self._failures >= _FAILURES_TO_REST or error.status == 429:
                self._rests_until = time.monotonic() + _REST_SECONDS
            raise
        self._failures, cost = 0, estimate + REPLY_TOKENS
        try:
            if self._is_anthropic:
                message = msgspec.json.decode(body, type=_AnthropicMessage)
                text, is_cut = "".join(block.text for block in message.content), message.stop_reason == "max_tokens"
            else:
                completion = msgspec.json.decode(body, type=_Completion)
                if completion.usage and 0 < completion.usage.total_tokens < 2**31:
                    cost = completion.usage.total_tokens
                choice = completion.choices[0]
                text, is_cut = choice.message.content or "", choice.finish_reason == "length"
            if is_cut:
                raise EndpointError(f"its reply was cut off at {REPLY_TOKENS} tokens")
            return decoded(text, form)
        except (msgspec.DecodeError, IndexError, UnicodeDecodeError, RecursionError):
            raise EndpointError("its reply was malformed") from None
        finally:
            meter.used += cost

    def _complete(self, system: str, user: str, form: type, deadline: float) -> bytes:
        model, messages = self._settings.model, [{"role": "user", "content": user}]
        if self._is_anthropic:
            return self._post(
                {"model": model, "system": system, "messages": messages, "max_tokens": REPLY_TOKENS}, deadline
            )
        request = {"model": model, "messages": [{"role": "system", "content": system}, *messages]}
        if not self._plain:
            schema = {**msgspec.json.schema(form)["$defs"][form.__name__], "additionalProperties": False}
            shape = {"type": "json_schema", "json_schema": {"name": form.__name__, "schema": schema}}
            options = {"temperature": 0, "max_tokens": REPLY_TOKENS, "response_format": shape}
            try:
                return self._post({**request, **options}, deadline)
            except EndpointError as error:
                if error.status not in (400, 422):
                    raise
        # Some servers and models refuse one of those options.
        body = self._post(request, deadline)
        self._plain = True
        return body

    def _post(self, request: dict[str, Any], deadline: float) -> bytes:
        headers = {"Content-Type": "application/json", "User-Agent": "longshadow"}
        if self._borrowed:
            headers |= self._borrowed.headers
        elif key := os.environ.get(self._settings.key_variable, "").strip():
            headers |= {"X-Api-Key": key} if self._is_anthropic else {"Authorization": f"Bearer {key}"}
        if self._is_anthropic:
            headers["Anthropic-Version"] = "2023-06-01"
        try:
            data, seconds = msgspec.json.encode(request), deadline - time.monotonic()
            status, body = http_client.post(self._url, data, headers, seconds, largest=_LARGEST_REPLY, use_proxy=True)
        except TimeoutError:
            raise self._late() from None
        except http_client.TooLongError:
            raise EndpointError("its reply was too long") from None
        except (*http_client.FAILURES, ValueError) as error:  # the text of the last may hold the key
            raise EndpointError(f"it could not be reached ({type(error).__name__})") from None
        if not 200 <= status < 300:
            raise EndpointError(f"it answered with HTTP status {status}", status)
        return body

    def _late(self) -> EndpointError:
        return EndpointError(f"it did not answer within {self._settings.timeout_seconds:g} seconds")
