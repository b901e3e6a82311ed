"""The `darkforest` command. Until a command runs, nothing but click is imported."""

import atexit
import gc
import signal
from pathlib import Path
from typing import Any

import click

from ..pipeline.common.errors import DarkforestError
from . import analysis, data, emulator_files, jobs, report, setup, simulations, transfer, voids

_COMMANDS = (
    *(setup.init, setup.doctor, setup.design, setup.ics),
    *(jobs.submit, jobs.status, jobs.cancel, simulations.simulate, simulations.spectra),
    *(analysis.train, analysis.validate, emulator_files.predict, analysis.sample),
    *(
        analysis.propose,
        jobs.run,
        report.report,
        setup.import_,
        simulations.prune,
        data.data,
        transfer.transfer,
    ),
    *(voids.voids, jobs.job),
)


class _Main(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order of a campaign."""
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except DarkforestError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(error.exit_status)
        except BrokenPipeError:
            raise
        except OSError as error:
            place = f" ({error.filename})" if error.filename else ""
            click.echo(f"Error: {error.strerror or error}{place}. Mend that and repeat.", err=True)
            ctx.exit(1)
        except MemoryError as error:
            click.echo(f"Error: Out of memory. {error}".rstrip(" .") + ".", err=True)
            click.echo("Check the sizes of the inputs, or ask for more memory.", err=True)
            ctx.exit(1)
        except KeyboardInterrupt:
            click.echo("\nStopped. The same command continues from here.", err=True)
            ctx.exit(1)


@click.group(
    cls=_Main, commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.option(
    "-C",
    "root",
    metavar="CAMPAIGN",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    help="The campaign's folder, if it is not the current one.",
)
@click.version_option(package_name="darkforest")
@click.pass_context
def main(context: click.Context, root: Path) -> None:
    """Bounds on dark matter from simulations of the Lyman-alpha forest.

    Start with `darkforest init DIR --preset smoke`, then `darkforest -C DIR run`.
    """
    from ..pipeline.common.progress import log_to_stderr

    # Scientific imports make a million objects that last; searching them for cycles takes 0.3 s.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    context.obj = root
    log_to_stderr()
    # A scheduler's SIGTERM then unwinds as Ctrl-C does, releasing claims and temporary files.
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    context.call_on_close(lambda: signal.signal(signal.SIGTERM, earlier))
