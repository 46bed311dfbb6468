"""`whotalks demo`."""

import secrets
import tempfile
from pathlib import Path
from typing import Annotated

import typer

CLIP = Path(__file__).parent.parent / "demo" / "clip.mkv"
RIG = CLIP.with_suffix(".toml")

app = typer.Typer()


@app.command("demo")
def demo(
    config: Annotated[
        Path | None,
        typer.Option("--config", metavar="FILE", help="Use the broker and web settings of this file."),
    ] = None,
    state_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Ignored: the demo uses a temporary folder.")
    ] = None,
) -> None:
    """Run on a bundled synthetic clip, and show what an MQTT subscriber receives."""
    from whotalks.base.threads import exit_now
    from whotalks.config.reader import read_config
    from whotalks.devices.media import Recording
    from whotalks.outputs.broker import ensure_broker
    from whotalks.outputs.mqtt_client import topic_prefix
    from whotalks.outputs.watching import Readable, clear_retained, raw_line, subscribed
    from whotalks.service.process import Process
    from whotalks.web.access import with_token

    given = read_config(config)
    own = {
        "device": f"demo-{secrets.token_hex(2)}",
        "mqtt": given.mqtt.model_copy(update={"home_assistant": False}),
        # Any free port, since a service on this computer may have the usual one.
        "web": given.web
        if "port" in given.web.model_fields_set
        else given.web.model_copy(update={"port": 0}),
    }
    settings = read_config(RIG).model_copy(update=own)
    prefix, readable, turn_begun = topic_prefix(settings.device), Readable(), False

    def show(topic: str, payload: bytes) -> None:
        nonlocal turn_begun
        if line := readable.line(topic, payload):
            typer.echo(line)
        if topic.endswith("/event") and b'"turn_started"' in payload:
            turn_begun = True
        elif topic.endswith("/speaker") and turn_begun:
            turn_begun = False
            typer.secho(f"  as sent: {raw_line(topic, payload)}", dim=True)

    with tempfile.TemporaryDirectory(prefix="whotalks-demo-") as folder, Recording(CLIP, settings) as clip:

        def page_opened(address: str) -> None:
            typer.secho(f"Watch it live at {with_token(address, Path(folder))}", bold=True)

        process = Process(lambda: settings, Path(folder), page_opened, clip)
        ensure_broker(settings.mqtt)
        typer.echo(
            f"Playing a synthetic clip of {clip.duration_s:.0f} s. A subscriber to {prefix}# receives:"
        )
        with subscribed(settings.mqtt, f"{prefix}#", show) as client:
            process.run()
            clear_retained(client, f"{prefix}status", f"{prefix}health")
    exit_now()
