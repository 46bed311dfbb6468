"""`whotalks page`: the live page's address, with its token."""

from typing import Annotated

import typer

from whotalks.base.errors import UserError
from whotalks.cli.options import ConfigFile, StateDir
from whotalks.config import places

app = typer.Typer()


@app.command("page")
def page(
    config: ConfigFile = None,
    state_dir: StateDir = None,
    stream: Annotated[
        bool, typer.Option("--stream", help="Print the address of the framed picture, for OBS, instead.")
    ] = False,
    new_token: Annotated[
        bool, typer.Option("--new-token", help="Replace the token, which locks out every earlier address.")
    ] = False,
) -> None:
    """Print the live page's address, with the token that unlocks it."""
    from whotalks.config.reader import read_config
    from whotalks.web import access

    web, folder = read_config(places.config_file(config)).web, places.state_dir(state_dir)
    if new_token:
        access.new_token(folder)
    if not web.enabled:
        raise UserError("the page is turned off; to turn it on, set enabled = true under [web]")
    if web.port == 0:
        raise UserError("[web] port is 0, so only the running service knows the page's address")
    unlocking = access.stream_address if stream else access.with_token
    print(unlocking(access.address(web.host, web.port), folder))
