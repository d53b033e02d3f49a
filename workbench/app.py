"""The routes. Each one that changes a draft answers with the draft's new state."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from attrs import frozen
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from sctg.core import Document, InputError, PluginError
from sctg.core.errors import unknown
from sctg.core.pipeline import usual_order
from sctg.core.store.files import parse_json
from sctg.core.store.options import build
from sctg.workbench import exports
from sctg.workbench.desk import Desk
from sctg.workbench.drafts import Choices
from sctg.workbench.edits import EDITS
from sctg.workbench.guard import Guard
from sctg.workbench.opening import opened
from sctg.workbench.shelf import NoSuchDraft
from sctg.workbench.views import card_view, setup_view
from sctg.workbench.writing import Fill, Offer

T = TypeVar("T")
Json = dict[str, Any]
_SUFFIXES = {"text": ".txt", "markdown": ".md", "record": ".jsonl", "corpus": "-corpus.jsonl"}

api = APIRouter(prefix="/api")


async def _desk(request: Request) -> Desk:
    desk: Desk = request.app.state.desk
    return desk


async def _body(request: Request) -> bytes:
    return await request.body()


TheDesk = Annotated[Desk, Depends(_desk)]
Body = Annotated[bytes, Depends(_body)]


def _parsed(kind: type[T], body: bytes) -> T:
    try:
        return build(kind, parse_json(body.decode(), Path("request")), "request")
    except UnicodeDecodeError:
        raise InputError("request: not UTF-8 text") from None


@frozen
class _New:
    schema: str
    headline: str = ""
    facts: str = ""
    write: bool = False


@frozen
class _Roles:
    schema: str
    labels: tuple[str, ...] = ()


@frozen
class _Version:
    job: str
    number: int


@api.get("/setup")
def setup(desk: TheDesk) -> Json:
    return setup_view(desk.engines)


@api.post("/plans")
def plans(desk: TheDesk, body: Body) -> Json:
    """Plans to start from, in the schema's usual order: these roles, and each role once."""
    given = _parsed(_Roles, body)
    schema = desk.engines.schema(Choices(given.schema))
    roles = {"usual": schema.spell(Document(labels=given.labels, origin="The plan")).labels, "each": schema.steerable}
    return {name: [labels[index] for index in usual_order(labels, schema)] for name, labels in roles.items()}


@api.get("/drafts")
def drafts(desk: TheDesk) -> Json:
    return {"drafts": list(map(card_view, desk.shelf.drafts()))}


@api.post("/drafts")
def new(desk: TheDesk, body: Body) -> Json:
    given = _parsed(_New, body)
    return {"ids": [desk.new(given.schema, given.headline, given.facts, given.write).id], "notices": []}


@api.post("/open")
def open_file(desk: TheDesk, body: Body, name: str, schema: str) -> Json:
    choices = Choices(schema)
    found, notices = opened(body, name, choices, desk.engines.schema(choices))
    return {"ids": [desk.shelf.add(draft).id for draft in found], "notices": notices}


@api.get("/drafts/{draft_id}")
def state(desk: TheDesk, draft_id: str, since: int | None = None) -> Json:
    return desk.state(draft_id, since)


@api.delete("/drafts/{draft_id}")
def delete(desk: TheDesk, draft_id: str) -> Json:
    desk.dismiss(draft_id)
    desk.shelf.delete(draft_id)
    return {}


@api.get("/drafts/{draft_id}/export/{kind}")
def export(desk: TheDesk, draft_id: str, kind: Literal["text", "markdown", "record", "corpus"], plan: str) -> Response:
    draft = desk.shelf.get(draft_id)
    chosen = draft.plan(plan)
    if kind == "record":
        text = exports.as_record(draft, chosen, desk.engines.schema(draft.choices))
    elif kind == "corpus":
        text = exports.as_corpus(draft, chosen, desk.shelf.drafts())
    else:
        text = (exports.as_text if kind == "text" else exports.as_markdown)(draft, chosen)
    stem = "-".join(re.findall(r"[a-z0-9]+", (draft.choices.schema if kind == "corpus" else draft.headline).lower()))
    disposition = f'attachment; filename="{stem[:60] or "draft"}{_SUFFIXES[kind]}"'
    return Response(text, media_type="text/plain", headers={"Content-Disposition": disposition})


@api.post("/drafts/{draft_id}/{action}")
def act(desk: TheDesk, draft_id: str, action: str, body: Body) -> Json:
    actions = {
        "read": lambda: desk.read(draft_id),
        "undo": lambda: desk.step(draft_id, back=True),
        "redo": lambda: desk.step(draft_id, back=False),
        "fill": lambda: desk.start(draft_id, _parsed(Fill, body)),
        "offer": lambda: desk.start(draft_id, _parsed(Offer, body)),
        "use-version": lambda: desk.use_version(draft_id, (given := _parsed(_Version, body)).job, given.number),
        "stop": lambda: desk.worker.stop(draft_id),
        "dismiss": lambda: desk.dismiss(draft_id),
        "restore": lambda: desk.shelf.restore(draft_id),
    }
    if action in EDITS:
        desk.edit(draft_id, _parsed(EDITS[action], body))
    elif action in actions:
        actions[action]()
    else:
        raise InputError(unknown("action", action, [*EDITS, *actions]))
    return desk.state(draft_id)


def make_app(desk: Desk) -> FastAPI:
    app = FastAPI(openapi_url=None)  # FastAPI's own documentation pages load scripts from other hosts
    app.state.desk = desk
    app.add_middleware(Guard)
    app.include_router(api)
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True))
    statuses = {NoSuchDraft: 404, InputError: 400, RequestValidationError: 400, PluginError: 500, OSError: 500}
    for kind, status in statuses.items():
        app.add_exception_handler(kind, lambda _, error, status=status: JSONResponse({"error": str(error)}, status))
    return app
