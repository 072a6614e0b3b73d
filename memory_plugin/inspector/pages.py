"""The inspector's pages and actions. Each asks `Admin`, and hands the result to a template."""

import io
from importlib.resources import files
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Depends, FastAPI, Form, Query, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, RedirectResponse, Response

from memory_plugin import Memory, MemoryContext
from memory_plugin.admin import Admin, NotFoundError
from memory_plugin.inspector.rendering import link, page, templates
from memory_plugin.model.errors import InputError, MemoryPluginError
from memory_plugin.model.items import Kind
from memory_plugin.model.limits import MAX_TEXT

router = APIRouter(prefix="/{agent}")


async def _admin(request: Request, agent: str) -> Admin:
    return Admin(request.app.state.memory.agent(agent))


Owner = Annotated[Admin, Depends(_admin)]
Text = Annotated[str, Query(pattern=r"^[^\x00]*$")]
Key = Annotated[str, Query(alias="id")]
ItemId = Annotated[int, Query(alias="id", ge=1, lt=2**53)]
Erased = Annotated[int | None, Query(ge=0)]


def create_app(memory: Memory) -> FastAPI:
    # FastAPI's own spans and logs would hold people's ids and what they said.
    app = FastAPI(openapi_url=None, telemetry={"tracing": False, "logs": False, "auto_configure": False})
    app.state.memory = memory
    for kind in (MemoryPluginError, HTTPException, RequestValidationError):
        app.exception_handler(kind)(_on_error)
    style = files(__package__).joinpath("style.css").read_bytes()

    @app.get("/")
    async def first_agent() -> Response:
        agents = await Admin(memory).agents()
        agent = agents[0] if agents and memory.agent_id not in agents else memory.agent_id
        return RedirectResponse(f"./{quote(agent)}/", 303)

    @app.get("/{agent}/style.css")
    async def stylesheet() -> Response:
        return Response(style, media_type="text/css")

    app.include_router(router)
    return app


@router.get("/")
async def overview(admin: Owner) -> Response:
    found = await admin.overview()
    return await page(admin, "overview.html", items=found.latest_answers, overview=found)


@router.get("/chats")
async def chats(admin: Owner, q: Text = "", after: Text = "") -> Response:
    found = await admin.chats(q, after)
    return await page(admin, "chats.html", keys=(each.chat.key for each in found.entries), chats=found, q=q)


@router.get("/chat")
async def chat(
    admin: Owner, key: Key, q: Text = "", author: Text = "", after: Text = "", erased: Erased = None
) -> Response:
    view, log = await admin.chat(key), await admin.log(key, search=q, author=author, after=after)
    return await page(
        admin,
        "chat.html",
        keys=[view.chat.key, author],
        view=view,
        log=log,
        q=q,
        author=author,
        erased=erased,
    )


@router.get("/people")
async def people(
    admin: Owner, q: Text = "", chat: Text = "", after: Text = "", erased: Erased = None
) -> Response:
    found = await admin.people(q, chat=chat or None, after=after)
    return await page(admin, "people.html", keys=[chat], people=found, q=q, chat=chat, erased=erased)


@router.get("/person")
async def person(admin: Owner, key: Key, after: Text = "") -> Response:
    view = await admin.person(key, after)
    items = (each.item for each in view.learnt.entries)
    return await page(
        admin, "person.html", items=items, keys=(each.chat for each in view.memberships), view=view
    )


@router.get("/item")
async def item(admin: Owner, item_id: ItemId) -> Response:
    view = await admin.item(item_id)
    keys = (each.chat for each in view.seen_by)
    if view.item.kind is not Kind.REPLY:
        return await page(admin, "item.html", items=[view.item], keys=keys, view=view)
    answer = await admin.answer(view.item)
    items = [view.item, *(each.item for each in answer.shown)]
    return await page(admin, "answer.html", items=items, keys=keys, view=view, answer=answer)


@router.get("/try")
async def try_question(
    admin: Owner, q: Text = "", person: Text = "", chat: Text = "", person2: Text = "", chat2: Text = ""
) -> Response:
    """The second speaker is by default the first, in their DM."""
    sides: list[MemoryContext | InputError] = []
    for who, where in ((person, chat), (person2 or person, chat2))[: 2 if chat or person2 or chat2 else 1]:
        try:
            sides += [await admin.memory.context(await admin.identity(who, where or None), q)] if q else []
        except InputError as error:
            sides.append(error)
    contexts = [each for each in sides if isinstance(each, MemoryContext)]
    bars = (sum(part for part in hit.parts.values() if part > 0) for each in contexts for hit in each.hits)
    recent = (await admin.chats()).entries
    return await page(
        admin,
        "try.html",
        items=(item for each in contexts for item in each.items),
        keys=[*(each.identity.chat for each in contexts), *(each.chat.key for each in recent)],
        form={"q": q, "person": person, "chat": chat, "person2": person2, "chat2": chat2},
        sides=sides,
        in_all=set.intersection(*(set(each.item_ids) for each in contexts)) if contexts else set(),
        widest=max(bars, default=0) or 1,
        chats=recent,
        people=(await admin.people()).entries,
    )


@router.get("/knowledge")
async def knowledge(admin: Owner, erased: Erased = None) -> Response:
    return await page(admin, "knowledge.html", documents=await admin.documents(), erased=erased)


@router.post("/knowledge")
async def add_knowledge(admin: Owner, request: Request) -> Response:
    form = await request.form(max_part_size=12 * MAX_TEXT)  # a character takes up to twelve bytes in a form
    source = str(form.get("source", "")).strip() or None
    await admin.memory.knowledge.add(
        str(form.get("text", "")), source=source, for_all_agents="for_all" in form
    )
    await admin.embed_newest()
    return _go_to("knowledge")


@router.api_route("/erase-knowledge", methods=["GET", "POST"])
async def erase_knowledge(admin: Owner, request: Request, source: Key, for_all: bool = False) -> Response:
    knowledge = admin.memory.knowledge
    if request.method == "POST":
        return _go_to("knowledge", erased=str(await knowledge.remove(source, for_all_agents=for_all)))
    count = await knowledge.count(source, for_all_agents=for_all)
    return await page(admin, "erase.html", count=count, source=source, back="knowledge")


@router.api_route("/erase-item", methods=["GET", "POST"])
async def erase_item(admin: Owner, request: Request, item_id: ItemId) -> Response:
    found = (await admin.item(item_id)).item
    if request.method == "POST":
        return _go_to("chat", id=found.home, erased=str(await admin.erase_item(found)))
    count = await admin.count_erasure(found)
    return await page(
        admin, "erase.html", items=[found], count=count, item=found, back=link("item", id=item_id)
    )


@router.api_route("/erase-person", methods=["GET", "POST"])
async def erase_person(admin: Owner, request: Request, key: Key) -> Response:
    who, erase = (await admin.find_person(key)).person, admin.memory.erase
    if request.method == "POST":
        return _go_to("people", erased=str(await erase.person_everywhere(who)))
    count, others = await erase.count_person_everywhere(who), await admin.other_agents_holding(who)
    return await page(
        admin, "erase.html", keys=[who], count=count, person=who, others=others, back=link("person", id=who)
    )


@router.post("/correct")
async def correct(admin: Owner, item_id: ItemId, text: Annotated[str, Form()]) -> Response:
    new = await admin.correct(item_id, text)
    await admin.embed_newest()
    return _go_to("item", id=new.id)


@router.post("/unblock")
async def unblock(admin: Owner, key: Key, chat: Text) -> Response:
    await admin.memory.spam.unblock((await admin.find_person(key)).person, chat)
    return _go_to("person", id=key)


@router.get("/export-person")
async def export_person(admin: Owner, key: Key) -> Response:
    who = (await admin.find_person(key)).person
    return _download(who, await admin.memory.history.export_about(who))


@router.get("/export-chat")
async def export_chat(admin: Owner, key: Key) -> Response:
    await admin.memory.history.export(file := io.BytesIO(), home := (await admin.chat_named(key)).key)
    return _download(home, file.getvalue())


def _go_to(name: str, **query: object) -> Response:
    return RedirectResponse(link(name, **query), 303)


def _download(key: str, document: bytes) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(key.replace(':', '_'), safe='')}.json"
    return Response(document, media_type="application/json", headers={"Content-Disposition": disposition})


async def _on_error(_: Request, error: Exception) -> Response:
    """It reads nothing, as the store may be what failed."""
    match error:
        case HTTPException():
            status, cause = error.status_code, error.detail
        case RequestValidationError():
            status, cause = 422, f"{error.errors()[0]['loc'][-1]}: {error.errors()[0]['msg']}"
        case _:
            status = (
                404 if isinstance(error, NotFoundError) else 422 if isinstance(error, InputError) else 503
            )
            cause = str(error)
    return HTMLResponse(templates.get_template("error.html").render(cause=cause), status)
