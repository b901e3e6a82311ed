"""The command that writes a campaign's report."""

import click

from .context import any_campaign


@click.command()
def report() -> None:
    """Write one HTML page, with its figures as PDF, a LaTeX table and chains for GetDist.

    It shows what is stored and up to date, at any stage, and neither trains nor samples.
    """
    from ..pipeline.campaign.settings import Config, VoidConfig
    from ..pipeline.report.forest import forest_page
    from ..pipeline.report.page import PAGE, write_page
    from ..pipeline.report.voids import void_page

    campaign = any_campaign()
    on_voids = isinstance(campaign.config, VoidConfig)
    page = void_page(campaign.of(VoidConfig)) if on_voids else forest_page(campaign.of(Config))
    write_page(page, campaign.layout.report)
    click.echo(campaign.layout.report / PAGE)
    click.echo("Next: open that page in a browser. It needs none of the files beside it.", err=True)
