"""The command line. Each command imports what it needs when it runs, so that help is quick."""

import io
import sys
from functools import cache, partial
from typing import Any

import click

from evirank.cli import reporting
from evirank.cli.inspecting import plugins, schema, show, validate
from evirank.cli.running import run
from evirank.cli.starting import init
from evirank.errors import EvirankError, Fault
from evirank.files import cause


class _Commands(click.Group):
    """Adds the plugins' commands, and prints a fault as a message, not a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*self.commands, *_of_plugins()})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return self.commands.get(cmd_name) or _of_plugins().get(cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except EvirankError as error:
            click.echo(str(error), err=True)
            ctx.exit(2)
        except BrokenPipeError:
            raise  # Click ends quietly, as `evirank show | head` expects.
        except OSError as error:
            click.echo(str(Fault(str(error.filename or "evirank"), cause(error))), err=True)
            ctx.exit(2)


@cache
def _of_plugins() -> dict[str, click.Command]:
    """A command that cannot be loaded is listed, and says why when it is called."""
    from evirank.plugins.descriptors import Command
    from evirank.plugins.registry import Registry

    registry, commands = Registry(), {}
    for name, plugin in registry.all(Command).items():
        try:
            registry.refuse_clash(plugin)
            if not isinstance(command := plugin.function, click.Command):
                raise TypeError("it is not a click.Command")
        except Exception as error:
            why = f"{registry.describe(plugin)} failed to load: {error}"
            command = click.Command(name, callback=partial(_refuse, why), help=plugin.summary)
        commands[name] = command
    return commands


def _refuse(message: str) -> None:
    raise EvirankError(message)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="evirank")
def main() -> None:
    """Compare and rank treatments and prognostic scores.

    Start with `evirank init`, then `evirank run`.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would write to a file in a code page that lacks most letters.
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


for command in (init, validate, run, show, plugins, schema, *reporting.COMMANDS):
    main.add_command(command)
