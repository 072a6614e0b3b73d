"""Stands before every page, and lets through only the signed-in owner, from the inspector's own pages."""

import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memory_plugin.model import metrics

_COOKIE = "memory_inspector"
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; "
        "frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class SignIn:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token, self._session = app, token, secrets.token_urlsafe()
        # A browser sends a cookie to every port of a host. A random path keeps it from other local servers.
        self._root = f"/{secrets.token_hex(8)}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] != "http":
            return
        try:
            answer = self._own_answer(Request(scope)) or self._app
            await answer({**scope, "root_path": self._root}, receive, send_with_headers)
        except Exception as error:  # the server would log its message, which may quote what someone said
            metrics.report_fault("An inspector page", error)

    def _own_answer(self, request: Request) -> Response | None:
        headers, host = request.headers, "{}:{}".format(*request.scope["server"])
        if headers.get("host") != host:
            return PlainTextResponse(f"The inspector answers at {host} only.", 403)
        origin = headers.get("origin", f"http://{host}" if request.method == "GET" else None)
        if origin != f"http://{host}" or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            return PlainTextResponse(
                "Another site cannot open the inspector. Paste its link into the address bar.", 403
            )
        if _same(request.query_params.get("token"), self._token):
            response = RedirectResponse(f"{self._root}/", 303)
            response.set_cookie(
                _COOKIE, self._session, path=f"{self._root}/", httponly=True, samesite="strict"
            )
            return response
        if request.scope["path"].startswith(f"{self._root}/") and _same(
            request.cookies.get(_COOKIE), self._session
        ):
            return None
        return PlainTextResponse("Open the link that `memory-plugin inspect` printed to sign in.", 401)


def _same(given: str | None, secret: str) -> bool:
    return secrets.compare_digest((given or "").encode(errors="replace"), secret.encode())
