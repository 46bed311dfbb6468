"""The live page's server. The browser asks for each update, so with no viewer nothing runs here."""

import asyncio
import logging
import socket
import weakref
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, TypeVar

from aiohttp import web
from aiohttp.http import HttpProcessingError
from pydantic import BaseModel, Field, Json, ValidationError

from whotalks.base.errors import UserError
from whotalks.config.behaviour import IgnoreZone
from whotalks.config.schema import Config
from whotalks.web import access
from whotalks.web.backend import Backend
from whotalks.web.framed_stream import FramedStream
from whotalks.web.guard import PUBLIC, add_headers, guard, has_token
from whotalks.web.metrics import CONTENT_TYPE, exposition
from whotalks.web.pictures import Pictures
from whotalks.web.state import page_state
from whotalks.web.zones import as_typed, viewpoint_of, zone_around

log = logging.getLogger(__name__)
# Garbage sent to the port is answered with 400. Logged, it could fill the journal or quote a token.
log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))

STATIC = Path(__file__).with_name("static")
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
MAX_BODY_BYTES = 4096

Share = Annotated[float, Field(ge=0, le=1)]
Model = TypeVar("Model", bound=BaseModel)


class _Draft(BaseModel):
    draft: Json[IgnoreZone] | None = None


class _ZoneChange(BaseModel):
    old: IgnoreZone | None = None
    new: IgnoreZone | None = None


class _Rectangle(BaseModel):
    left: Share
    top: Share
    right: Share
    bottom: Share


class _Somebody(BaseModel):
    person: str


class _Naming(_Somebody):
    name: str
    confirmed: bool = False


async def serve(sockets: list[socket.socket], config: Config, state_dir: Path, backend: Backend) -> None:
    """Runs until cancelled."""
    # A browser cancels a change by hanging up, which must cancel its handler.
    runner = web.AppRunner(
        # aiohttp caches handlers for good, which would keep each reloaded service in memory.
        _application(config, state_dir, weakref.proxy(backend)),
        access_log=None,
        logger=log,
        shutdown_timeout=1,
        handler_cancellation=True,
    )
    await runner.setup()
    try:
        for each in sockets:
            await web.SockSite(runner, each).start()
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()


def _application(config: Config, state_dir: Path, backend: Backend) -> web.Application:
    routes = web.RouteTableDef()
    pictures = Pictures(config.web.fps)
    files = {path.name: path for path in STATIC.iterdir() if path.suffix in TYPES}

    stream = FramedStream(backend, lambda request: has_token(request, state_dir))
    routes.get(access.STREAM_PATH, allow_head=False)(stream.send)

    @routes.get("/api/stream")
    async def stream_address(request: web.Request) -> web.Response:
        return web.json_response(access.stream_address(".", state_dir))

    @routes.get("/healthz", name=f"{PUBLIC}-health")
    async def healthz(request: web.Request) -> web.Response:
        return web.Response(status=200 if backend.health()["ok"] else 503)

    @routes.get("/metrics")
    async def metrics(request: web.Request) -> web.Response:
        return web.Response(text=exposition(backend.health()), headers={"Content-Type": CONTENT_TYPE})

    @routes.get("/{name:[^/]*}", name=PUBLIC)
    async def file(request: web.Request) -> web.Response:
        path = files.get(request.match_info["name"] or "index.html")
        if path is None:
            raise web.HTTPNotFound
        body = await asyncio.to_thread(path.read_bytes)
        return web.Response(body=body, content_type=TYPES[path.suffix], charset="utf-8")

    @routes.get("/api/state")
    async def state(request: web.Request) -> web.Response:
        draft = _parse(_Draft, dict(request.query)).draft
        return web.json_response(page_state(config, backend, draft and as_typed(draft)))

    @routes.get("/api/picture")
    async def picture(request: web.Request) -> web.Response:
        frame = backend.picture()
        if frame is None:
            return web.Response(status=204)
        return web.Response(body=await pictures.jpeg(frame), content_type="image/jpeg")

    @routes.get("/api/angles")
    async def angles(request: web.Request) -> web.Response:
        box, viewpoint = _parse(_Rectangle, dict(request.query)), viewpoint_of(backend.view())
        if viewpoint is None:
            raise UserError("there is no picture to draw on")
        return web.json_response(
            zone_around(box.left, box.top, box.right, box.bottom, viewpoint).model_dump()
        )

    @routes.post("/api/zone")
    async def zone(request: web.Request) -> web.Response:
        change = _parse(_ZoneChange, await request.read())
        await backend.drawn.replace(change.old, change.new and as_typed(change.new))
        return web.Response(status=204)

    @routes.post("/api/name")
    async def name(request: web.Request) -> web.Response:
        naming = _parse(_Naming, await request.read())
        stored = await backend.name_guest(naming.person, naming.name, naming.confirmed)
        return web.json_response(asdict(stored))

    @routes.post("/api/rename")
    async def rename(request: web.Request) -> web.Response:
        naming = _parse(_Naming, await request.read())
        await backend.rename(naming.person, naming.name)
        return web.Response(status=204)

    @routes.post("/api/forget")
    async def forget(request: web.Request) -> web.Response:
        await backend.forget(_parse(_Somebody, await request.read()).person)
        return web.Response(status=204)

    application = web.Application(middlewares=[guard(config.web, state_dir)], client_max_size=MAX_BODY_BYTES)
    application.on_response_prepare.append(add_headers)
    application.on_shutdown.append(stream.close)
    application.add_routes(routes)
    return application


def _parse(model: type[Model], given: bytes | dict[str, str]) -> Model:
    try:
        return model.model_validate_json(given) if isinstance(given, bytes) else model.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"{'.'.join(map(str, first['loc'])) or 'body'}: {first['msg']}") from error
