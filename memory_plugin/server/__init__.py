"""The HTTP API, for bots that are not written in Python. It needs the extra [server]."""

from memory_plugin.model.errors import missing_extra

try:
    from memory_plugin.server.app import create_app, serve
except ModuleNotFoundError as error:
    if error.name not in ("fastapi", "jinja2", "starlette", "uvicorn"):
        raise
    raise missing_extra("Serving the HTTP API or the inspector", "server") from None

__all__ = ["create_app", "serve"]
