"""`pressure-extender completion`, and the program that kubectl asks to complete for its plugin."""

import sys
from pathlib import Path

import click
from click.shell_completion import BashComplete, FishComplete, ShellComplete, ZshComplete

from extender.runtime.config_file import read_config
from extender.runtime.options import config_option

_PROGRAM = "pressure-extender"
_VARIABLE = "_PRESSURE_EXTENDER_COMPLETE"
_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}
# Cobra's directives.
_OFFER_FILES = ":0"
_NO_FILES = ":4"


@click.command()
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@config_option
@click.pass_context
def completion(context: click.Context, shell: str, config: Path | None) -> None:
    """Print the script that completes commands, flags, nodes and pods.

    `kubectl pressure` needs none: kubectl's own completion finds kubectl_complete-pressure on the PATH.

    \b
    Examples:
      source <(pressure-extender completion bash)
      source <(pressure-extender completion zsh)
      pressure-extender completion fish | source
    """
    read_config(config)  # every command takes one, and refuses a bad one
    click.echo(_SHELLS[shell](context.find_root().command, {}, _PROGRAM, _VARIABLE).source())


def answer_kubectl(root: click.Command) -> None:
    """The last argument is the word being typed."""
    *words, typed = sys.argv[1:] or [""]
    items = ShellComplete(root, {}, _PROGRAM, _VARIABLE).get_completions(words, typed)
    offered = [item.value for item in items if item.type == "plain"]
    click.echo("\n".join([*offered, _NO_FILES if len(offered) == len(items) else _OFFER_FILES]))
