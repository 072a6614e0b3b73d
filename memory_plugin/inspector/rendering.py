"""Fills a page's template. Every value is escaped, so that messages and names stay text."""

import asyncio
from collections.abc import Iterable
from datetime import datetime
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.responses import HTMLResponse

from memory_plugin.admin import Admin
from memory_plugin.model.items import BOT, Item, Kind, Status
from memory_plugin.model.overview import COUNT_LIMIT


def link(page: str, **query: object) -> str:
    """Relative, as all of an agent's pages lie in one folder."""
    return f"{page}?{urlencode({name: value for name, value in query.items() if value})}".removesuffix("?")


def _capped(count: int) -> str:
    return f"{count:,}{'+' if count >= COUNT_LIMIT else ''}"


templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.globals.update(link=link, can_correct=Admin.can_correct, BOT=BOT, Kind=Kind, Status=Status)
templates.filters.update(capped=_capped, number="{:,}".format)


async def page(
    admin: Admin,
    template: str,
    *,
    items: Iterable[Item] = (),
    keys: Iterable[str | None] = (),
    status: int = 200,
    **values: object,
) -> HTMLResponse:
    """The page can name the people and chats of `items`, and those of `keys`."""
    wanted = {*keys, *(key for item in items for key in (item.home, item.author, item.subject))}
    zone = ZoneInfo(admin.memory.settings.timezone)

    def local(at: datetime) -> str:
        return f"{at.astimezone(zone):%Y-%m-%d %H:%M}"

    values |= {
        "agent": admin.agent_id,
        "agents": await admin.agents(),
        "names": await admin.names(filter(None, wanted)),
        "zone": zone.key,
        "local": local,
    }
    return HTMLResponse(
        await asyncio.to_thread(lambda: templates.get_template(template).render(values)), status
    )
