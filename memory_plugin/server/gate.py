"""Stands before every route: token, rate and size are checked before a byte of the body is read."""

from base64 import b64decode
from contextlib import suppress

from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memory_plugin.model import metrics
from memory_plugin.server.access import Caller, Tokens

MAX_BODY = 4 << 20  # bytes

_TOO_LARGE = f"The body is larger than {MAX_BODY:,} bytes."
# A browser sends a password again by itself, so it opens these two and nothing else.
_FOR_BROWSERS = ("/docs", "/openapi.json")


class Gate:
    def __init__(self, app: ASGIApp, tokens: Tokens) -> None:
        self._app, self._tokens = app, tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        headers, path = dict(scope["headers"]), scope["path"].removeprefix(scope.get("root_path", ""))
        try:
            if path != "/health":
                scope["caller"] = caller = self._caller(headers.get(b"authorization", b""), path)
                caller.requests.spend()
            if float(headers.get(b"content-length", 0)) > MAX_BODY:
                raise HTTPException(413, _TOO_LARGE)
            await self._app(scope, _limited(receive), send)
        except HTTPException as refusal:
            await answer_to(refusal)(scope, receive, send)
        except Exception as error:  # the server would log its message, which may quote what someone said
            metrics.report_fault("An HTTP request", error)
            await refused(500, "The request failed; see the server's log.")(scope, receive, send)

    def _caller(self, authorization: bytes, path: str) -> Caller:
        scheme, _, token = authorization.strip().partition(b" ")
        caller = self._tokens.holder(token.strip()) if scheme.lower() == b"bearer" else None
        if scheme.lower() == b"basic" and path in _FOR_BROWSERS:
            with suppress(ValueError):
                caller = self._tokens.holder(b64decode(token).partition(b":")[2])
        if caller is None:
            challenge = (
                'Basic realm="Any name, and the token as password"' if path in _FOR_BROWSERS else "Bearer"
            )
            raise HTTPException(401, "Send Authorization: Bearer TOKEN.", {"WWW-Authenticate": challenge})
        return caller


def answer_to(refusal: HTTPException) -> JSONResponse:
    return refused(refusal.status_code, refusal.detail, dict(refusal.headers or {}))


def refused(status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"success": False, "detail": detail}, status, headers)


def _limited(receive: Receive) -> Receive:
    """For a body that comes in chunks, and so states no length."""
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > MAX_BODY:
            raise HTTPException(413, _TOO_LARGE)
        return message

    return counting
