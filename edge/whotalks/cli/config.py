"""`whotalks config`: check the settings, and show them all."""

from pathlib import Path
from typing import Annotated

import typer

from whotalks.cli.options import ConfigFile, StateDir
from whotalks.config import places

app = typer.Typer(help="Check and show the settings.", no_args_is_help=True)

File = Annotated[Path | None, typer.Argument(metavar="FILE", help="The same as --config.")]


@app.command()
def check(file: File = None, config: ConfigFile = None, state_dir: StateDir = None) -> None:
    """Say what is wrong with the config file, if anything."""
    from whotalks.config.reader import read_config

    path = places.config_file(file or config)
    if read_config(path).model_fields_set:
        typer.echo(f"{path} is valid")
    else:
        found = f"{path} is valid but sets nothing" if path else "There is no config file"
        typer.echo(f"{found}, so every key has its default")


@app.command()
def show(file: File = None, config: ConfigFile = None, state_dir: StateDir = None) -> None:
    """Print every setting as TOML, defaults included and passwords left out."""
    from whotalks.config.keys import toml_lines, toml_value
    from whotalks.config.reader import read_config

    path = places.config_file(file or config)
    origin = f"# From {toml_value(path)}, with the defaults" if path else "# The defaults"
    typer.echo("\n".join([origin, *toml_lines(read_config(path))]))
