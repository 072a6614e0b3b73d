"""The page `/docs`, made from the OpenAPI description. It loads nothing from elsewhere, and runs no script."""

from typing import Any

from jinja2 import Environment, PackageLoader

POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"


def render(description: dict[str, Any]) -> str:
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
    return templates.get_template("reference.html").render(api=description)
