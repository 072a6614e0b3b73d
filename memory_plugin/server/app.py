"""Puts the routes together, and turns the library's errors into statuses."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any, Literal

import uvicorn
from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from jinja2 import Environment, PackageLoader
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from memory_plugin.admin import Admin, NotFoundError
from memory_plugin.memory import Memory
from memory_plugin.model import metrics
from memory_plugin.model.errors import InputError, LimitError, MemoryPluginError, SettingsError
from memory_plugin.server import conversation, knowledge, learnt, people, reading, upkeep
from memory_plugin.server.access import REQUESTS_PER_MINUTE, WRITES_PER_DAY, Tokens
from memory_plugin.server.gate import Gate, answer_to, refused
from memory_plugin.server.strict import refuse_unknown_input

_MAX_FAULTS = 10
_DOCS_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
_REFUSALS = {
    400: "The body is not JSON",
    401: "The token is missing or wrong",
    403: "The token is bound to another agent",
    404: "Nothing is known of that",
    413: "The body, or a text in it, is too large",
    422: "A field is missing, unknown or wrong; `detail` names it",
    429: "The token's rate limit or daily write quota is used up; see Retry-After",
    503: "The store cannot be used just now",
}


class Refused(BaseModel):
    success: Literal[False]
    detail: str


class Health(BaseModel):
    status: Literal["healthy"]
    version: str
    memory_instances: int
    timestamp: datetime


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """The gate checks the token, so no route declares it."""
        description = super().openapi()
        description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        description["security"] = [{"token": []}]
        return description


def create_app(
    memory: Memory, *, requests_per_minute: int = REQUESTS_PER_MINUTE, writes_per_day: int = WRITES_PER_DAY
) -> FastAPI:
    """An ASGI application to mount or to run. The limits are for each token. Closing `memory` is up to you."""
    app = _Api(
        title="memory-plugin",
        version=version("memory-plugin"),
        docs_url=None,
        redoc_url=None,
        # FastAPI's own spans and logs would hold people's ids and what they said.
        telemetry={"tracing": False, "logs": False, "auto_configure": False},
    )
    app.add_middleware(Gate, tokens=Tokens(memory, requests_per_minute, writes_per_day))
    app.exception_handler(HTTPException)(_on_refusal)
    app.exception_handler(RequestValidationError)(_on_bad_fields)
    app.exception_handler(MemoryPluginError)(_on_our_error)
    refusals: dict[int | str, dict[str, Any]] = {
        status: {"model": Refused, "description": meaning} for status, meaning in _REFUSALS.items()
    }
    for module in (conversation, reading, people, learnt, upkeep, knowledge):
        app.include_router(module.router, responses=refusals, dependencies=[Depends(refuse_unknown_input)])

    @app.get("/health", openapi_extra={"security": []}, responses={503: refusals[503]})
    async def health() -> Health:
        """Whether the store answers. `memory_instances` is the number of agents."""
        agents = len(await Admin(memory).agents())
        return Health(
            status="healthy", version=app.version, memory_instances=agents, timestamp=datetime.now(UTC)
        )

    @app.get("/docs", include_in_schema=False)
    def docs() -> HTMLResponse:
        """Unlike FastAPI's own page, it loads nothing from elsewhere and runs no script."""
        templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
        page = templates.get_template("reference.html").render(api=app.openapi())
        return HTMLResponse(page, headers={"Content-Security-Policy": _DOCS_POLICY})

    return app


@asynccontextmanager
async def serve(app: ASGIApp, *, port: int = 8000, host: str = "127.0.0.1") -> AsyncIterator[str]:
    """Answer requests on the running event loop until the block ends. Gives the server's address."""
    config = uvicorn.Config(
        app, log_config=None, access_log=False, lifespan="off", timeout_graceful_shutdown=10
    )
    server = _Server(config)
    with _listening(host, port) as listener:
        running = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await running


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """They belong to the program around it."""
        yield


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise SettingsError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    # Connections inherit this. Without it, a response's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def _on_refusal(_: Request, refusal: HTTPException) -> JSONResponse:
    return answer_to(refusal)


async def _on_bad_fields(_: Request, error: RequestValidationError) -> JSONResponse:
    """Names each field, and unlike FastAPI's own answer repeats none of the input."""
    faults = error.errors()[:_MAX_FAULTS]
    if faults[0]["type"] == "json_invalid":
        return refused(400, f"The body is not valid JSON, at character {faults[0]['loc'][-1]}.")
    if isinstance(faults[0].get("input"), bytes):
        return refused(400, "The body must be JSON, sent with Content-Type: application/json.")
    named = (
        f"{'.'.join(map(str, fault['loc'][1:] or fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}"
        for fault in faults
    )
    return refused(422, "; ".join(named).encode(errors="replace").decode())


async def _on_our_error(_: Request, error: MemoryPluginError) -> JSONResponse:
    if isinstance(error, NotFoundError):
        return refused(404, str(error))
    if isinstance(error, InputError):
        return refused(413 if isinstance(error, LimitError) else 422, str(error))
    metrics.report_fault("An HTTP request", error)  # its message may name a path of this machine
    return refused(503, "The store cannot be used just now; see the server's log.")
