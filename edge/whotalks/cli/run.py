"""`whotalks run`."""

import logging
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from whotalks.base import addresses
from whotalks.base.errors import UserError
from whotalks.cli.options import ConfigFile, StateDir
from whotalks.config import places

if TYPE_CHECKING:
    from whotalks.config.schema import Config

log = logging.getLogger(__name__)

app = typer.Typer()


@app.command("run")
def run(
    source: Annotated[
        str | None,
        typer.Option(
            "--input",
            metavar="FILE|URL|-",
            help="Read a recording, an RTSP or HTTP stream, or standard input (-), not the devices.",
        ),
    ] = None,
    record: Annotated[
        Path | None,
        typer.Option(metavar="FILE.mkv", help="Also save the sound and picture to this new file."),
    ] = None,
    config: ConfigFile = None,
    state_dir: StateDir = None,
) -> None:
    """Publish who is speaking, and where, over MQTT."""
    from whotalks.base.threads import exit_now
    from whotalks.config.reader import read_config
    from whotalks.service.process import Process
    from whotalks.web.access import saved_token, with_token

    folder = places.state_dir(state_dir)

    # A file's name may look like a mistyped address.
    is_file = source not in (None, addresses.STANDARD_INPUT) and (
        not addresses.is_stream(source) or os.access(str(source), os.F_OK)
    )
    file = Path(str(source)) if is_file else None

    def settings() -> "Config":
        if file:
            from whotalks.devices.rig_fit import config_for_file

            return config_for_file(file, config)
        found = read_config(places.config_file(config))
        return _streaming(found, source) if source else found

    def page_opened(address: str) -> None:
        # The token is for the person at the terminal, and never for a log.
        if sys.stderr.isatty() and saved_token(folder):
            log.info("The live page is at %s", with_token(address, folder))
        else:
            log.info("The live page is at %s; `whotalks page` prints that with the token it needs.", address)

    with ExitStack() as stack:
        recording = recorder = None
        if file:
            from whotalks.devices.media import Recording

            recording = stack.enter_context(Recording(file, settings()))
        if record:
            from whotalks.outputs.recorder import Recorder

            recorder = stack.enter_context(Recorder(record))
            log.info("Recording to %s.", record)
        Process(settings, folder, page_opened, recording, recorder).run()
    exit_now()


def _streaming(config: "Config", address: str) -> "Config":
    try:
        device = {"device": addresses.checked(address)}
    except ValueError as error:
        raise UserError(str(error)) from None
    senses = {name: getattr(config, name).model_copy(update=device) for name in ("microphones", "camera")}
    return config.model_copy(update=senses)
