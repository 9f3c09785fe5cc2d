"""The `netfit` command.

Heavy libraries are imported only when a command needs them, so that `--help` answers at once.
"""

import typer

from netfit_cli.client import acting, inspecting, resources, training, using
from netfit_cli.client.wording import exiting_on_refusal
from netfit_cli.hosting import commands as hosting

app = typer.Typer(
    help="Train small neural networks on measured data and serve their predictions.",
    epilog="Commands reach the service at NETFIT_URL (http://127.0.0.1:8000) with NETFIT_API_KEY.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # loading Rich would double the time that --help takes
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

for command in (
    hosting.serve,
    training.train,
    using.predict,
    using.evaluate,
    inspecting.diagnose,
    inspecting.response,
    acting.optimize,
    acting.control,
    acting.linearize,
    using.export,
    using.import_,
    using.promote,
    resources.upload,
    resources.list_,
    resources.show,
    resources.delete,
    training.watch,
    training.cancel,
    hosting.api,
    hosting.worker,
    hosting.redis,
    hosting.backup,
    hosting.restore,
    hosting.compile_,
):
    app.command(command.__name__.rstrip("_"))(exiting_on_refusal(command))
