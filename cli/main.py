"""The `netfit` command.

Commands import what they need when they run, so that `--help` answers at once.
"""

import typer

from cli.hosting import commands as hosting

app = typer.Typer(
    help="Train small neural networks on measured data and serve their predictions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

for command in (hosting.serve, hosting.api, hosting.worker, hosting.redis):
    app.command(rich_help_panel="Run the service")(command)
