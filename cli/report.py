"""The command that writes a campaign's report."""

import click

from .context import current_campaign


@click.command()
def report() -> None:
    """Write one HTML page, with its figures as PDF, a LaTeX table and chains for GetDist.

    It shows what is stored and up to date, at any stage, and neither trains nor samples.
    """
    from ..pipeline.report.forest import forest_page
    from ..pipeline.report.page import PAGE, write_page

    campaign = current_campaign()
    write_page(forest_page(campaign), campaign.layout.report)
    click.echo(campaign.layout.report / PAGE)
    click.echo("Next: open that page in a browser. It needs none of the files beside it.", err=True)
