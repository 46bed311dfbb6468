"""Holds the page's port. The server takes 11 MB, so it is loaded only when somebody connects."""

import asyncio
import importlib
import socket
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from whotalks.base.errors import UserError
from whotalks.base.threads import off_loop
from whotalks.config.schema import Config
from whotalks.web import access
from whotalks.web.backend import Backend


async def serve_page(
    config: Config, state_dir: Path, backend: Backend, opened: Callable[[str], None] | None = None
) -> None:
    """Runs until cancelled. `opened` gets the address, without the token, once the page is there."""
    if access.saved_token(state_dir) is None:
        access.new_token(state_dir)
    host, port = config.web.host, config.web.port
    with ExitStack() as stack:
        try:
            sockets = await _listen(host, port, stack)
        except OSError as error:
            raise UserError(f"cannot serve the page on {host}:{port}; see [web]: {error.strerror}") from error
        if opened:
            opened(access.address(host, sockets[0].getsockname()[1]))
        await _first_visitor(sockets)
        await off_loop(lambda: importlib.import_module("whotalks.web.server"))
        from whotalks.web.server import serve

        await serve(sockets, config, state_dir, backend)


async def _listen(host: str, port: int, stack: ExitStack) -> list[socket.socket]:
    """On each of the host's addresses."""
    bound = await asyncio.get_running_loop().create_server(asyncio.Protocol, host, port, start_serving=False)
    try:
        sockets = [stack.enter_context(each.dup()) for each in bound.sockets]
    finally:
        bound.close()
    for each in sockets:
        each.listen()
    return sockets


async def _first_visitor(sockets: list[socket.socket]) -> None:
    """Their connection waits in the socket's backlog."""
    loop, came = asyncio.get_running_loop(), asyncio.Event()
    for each in sockets:
        loop.add_reader(each, came.set)
    try:
        await came.wait()
    finally:
        for each in sockets:
            loop.remove_reader(each)
