"""The page and the files beside it, at every stage of a campaign."""

import base64
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from getdist import loadMCSamples

from darkforest.pipeline.campaign.campaign import open_campaign
from darkforest.pipeline.campaign.survey import survey
from darkforest.pipeline.physics.parameters import Parameter
from darkforest.pipeline.report import page as page_module
from darkforest.pipeline.report.citations import PAPERS
from darkforest.pipeline.report.forest import forest_page
from darkforest.pipeline.report.headline import bound_html
from darkforest.pipeline.report.labels import label_of
from darkforest.pipeline.report.latex import constraints_table
from darkforest.pipeline.report.page import Plate
from darkforest.pipeline.report.posterior_figures import fit_figure
from darkforest.pipeline.report.results import latest_result
from darkforest.pipeline.report.style import paper_style

from ..campaigns import AWKWARD

SUMMARY = "rounds/01/analyses/axion/summary.json"


class Html(HTMLParser):
    def __init__(self, driver):
        super().__init__()
        self.text, self.tags, self.addresses = "", set(), []
        self.feed((driver.root / "report/index.html").read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    def embedded(self, kind):
        found = (each for each in self.addresses if each.startswith(f"data:{kind}"))
        return [base64.b64decode(each.partition(",")[2]) for each in found]


def figures(driver):
    folder = driver.root / "report"
    return {str(path.relative_to(folder))[:-4] for path in folder.rglob("*.pdf")}


def result_of(driver, name="axion"):
    campaign = open_campaign(driver.root)
    return latest_result(campaign, survey(campaign), name)


@pytest.fixture
def undrawn(monkeypatch):
    """Figures are built but not rendered, which is most of a report's time."""
    monkeypatch.setattr(page_module, "rendered", lambda figure, kind: b"")


def test_the_page_stands_alone_and_leads_with_the_bound_and_its_caveats(reported):
    html, summary = Html(reported), reported.read(SUMMARY)
    assert reported.output == f"{reported.root}/report/index.html\n"
    assert all(each.startswith(("data:", "#")) for each in html.addresses)
    assert not html.tags & {"script", "link"} and "<code>" not in html.text
    top = html.text.partition("Figure 1.")[0]
    assert f"log10_mass > {summary['limit']['value']:.3f}" in top and "flat in log m_a" in top
    assert all(each in top for each in [*summary["assumptions"], *summary["prior_cuts"]])
    assert "without converging" in top and "not a measurement" in top
    assert f"{reported.status()['core_hours']:.3g}" in html.text and summary["key"] in html.text
    assert "arXiv:2007.13751" in html.text and "zenodo" not in html.text
    own = {f"analyses/axion/{name}" for name in ("bound", "fit", "corner")}
    assert figures(reported) == own | {"transfer", "design", "thermal", "hull"} | {
        "validation",
        "convergence",
    }
    pdfs = {path.read_bytes() for path in reported.root.glob("report/**/*.pdf")}
    assert set(html.embedded("application/pdf")) == pdfs
    assert all(each.startswith(b"%PDF") and b"/Type3" not in each for each in pdfs)
    assert reported.before.items() <= reported.stamps("**/*.*").items()


def test_getdist_opens_the_chain_and_agrees_with_the_summary(reported):
    samples = loadMCSamples(str(reported.root / "report/analyses/axion/chain"), no_cache=True)
    summary = reported.read(SUMMARY)
    assert samples.getParamNames().list() == list(summary["parameters"])
    for name, marginal in summary["parameters"].items():
        assert samples.mean(name) == pytest.approx(marginal["mean"], abs=0.03 * marginal["std"])
        assert samples.std(name) == pytest.approx(marginal["std"], rel=0.03)
        ends = samples.ranges.getLower(name), samples.ranges.getUpper(name)
        assert ends == pytest.approx(marginal["prior_range"])
    limit = summary["limit"]
    found = samples.confidence("log10_mass", 0.05)
    assert found == pytest.approx(limit["value"], abs=limit["monte_carlo_error"])
    assert samples.getParamNames().parWithName("tau0_z4.95").label == r"\tau_0(z=4.95)"
    ours = result_of(reported).posterior.log_density(samples.samples[::50])
    np.testing.assert_allclose(samples.loglikes[::50], -ours, atol=1e-3)


def test_the_residuals_that_are_drawn_add_up_to_the_chi_squared(reported):
    with paper_style():
        lower = [axes for axes in fit_figure(result_of(reported)).axes if axes.get_xlabel()]
    pulls = np.hstack([axes.containers[0].lines[0].get_ydata() for axes in lower]).astype(float)
    fit = reported.read(SUMMARY)["fit"]
    assert len(pulls) == fit["points"]
    assert pulls @ pulls == pytest.approx(fit["chi_squared_without_emulator_error"])


def test_an_unfinished_campaign_says_what_is_missing(fresh, finished, undrawn):
    fresh("report")
    assert "There is no design yet" in Html(fresh).text and not figures(fresh)
    fresh("design")
    fresh("report")
    assert "0 of 7 simulations are done. Next: darkforest ics" in Html(fresh).text
    assert figures(fresh) == {"transfer", "design"}

    (finished.root / "rounds/01/emulator.h5").unlink()
    assert "emulator of round 1 is gone" in str(forest_page(open_campaign(finished.root)))
    shutil.rmtree(finished.root / "rounds/01/analyses")
    (finished.root / "sims/0008/flux.h5").unlink()
    finished("report")
    text = Html(finished).text
    assert "round 0" in text and "not the latest round. The simulations of round 1" in text


def test_a_stale_result_and_its_files_are_withdrawn(reported, tmp_path, undrawn):
    changed = reported.copy_to(tmp_path / "changed")
    (changed.root / "report/mine.pdf").touch()
    changed.configure(analyses={"axion": {"priors": {"log10_mass": {"max": -20}}}})
    changed("report")
    text = Html(changed).text
    assert "is stale" in text and "log10_mass >" not in text and "earlier settings" in text
    assert "mine" in figures(changed) and not list(changed.root.glob("report/analyses/axion/*"))
    assert not (changed.root / "report/constraints.tex").exists()


def test_a_stored_validation_is_shown_until_the_emulator_changes(imported, tmp_path):
    def caption():
        blocks = (b for each in forest_page(open_campaign(copy.root)).sections for b in each.blocks)
        return next(b.caption for b in blocks if isinstance(b, Plate) and b.name == "validation")

    copy = imported.copy_to(tmp_path / "copy")
    assert "errors are too small" in caption()
    copy("validate", "--folds", 2)
    assert "in 2 folds. The emulator was trained afresh" in caption()
    copy.configure(emulator={"seed": 1})("train")
    assert "errors are too small" in caption()


def test_users_text_stays_text_in_a_report_of_several_analyses_of_a_table(imported, tmp_path):
    copy = imported.copy_to(tmp_path / "<b>mine")
    copy("report")
    html = Html(copy)
    assert AWKWARD in html.text and "<b>mine" in html.text and "script" not in html.tags
    assert "Every parameter is fixed" in html.text and "the simulations in table.h5" in html.text
    assert {"analyses/_fixed/fit", "analyses/axion/corner", "design"} < figures(copy)
    samples = loadMCSamples(str(copy.root / "report/analyses/axion/chain"), no_cache=True)
    assert samples.getParamNames().numParams() == 3
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("pdflatex or pdftotext is not on PATH")

    def printed(path):
        return subprocess.check_output(["pdftotext", path, "-"], text=True)

    for name in ("analyses/axion/fit", "analyses/axion/corner", "design"):
        assert AWKWARD in printed(copy.root / f"report/{name}.pdf")
    paper = r"\documentclass{article}\begin{document}\input{constraints}\end{document}"
    command = ["pdflatex", "-halt-on-error", "-jobname=paper", paper]
    subprocess.run(command, cwd=copy.root / "report", check=True, stdin=subprocess.DEVNULL)
    assert re.search(r"<script>\$\\no.\{x.*2\$ 5% & #1", printed(copy.root / "report/paper.pdf"))


def test_latex_gives_a_limit_or_an_interval_as_the_result_warrants(reported):
    result = result_of(reported)
    limit, marginal = result.summary["limit"], result.summary["parameters"]["log10_mass"]
    marginal.update(median=-21.2, interval_68=[-21.2312, -21.1], interval_95=[-21.3, -21])
    assert "$-21.200^{+0.100}_{-0.031}$" in (table := constraints_table([result]))
    assert "mock data" in table and "flat in the logarithm" in table
    assert bound_html(result.summary).striptags().count("<") == 2
    limit.update(cut_off_detected=False, value=-19.64, unit="<u>^2")
    assert r"$\log_{10}(m_a/\mathrm{eV})$ & $> -19.64$" in constraints_table([result])
    assert bound_html(result.summary) == (
        "<i>m<sub>a</sub></i> &gt; 2.3 &times; 10<sup>&minus;20</sup> &lt;u&gt;<sup>2</sup>"
    )
    result.summary["limit"] = None
    assert "& no limit" in constraints_table([result])


@pytest.mark.parametrize("tex", [r"\nonsense", "a$b$c", "{", "50%", ""])
def test_a_models_label_that_is_no_formula_gives_way_to_its_name(tex):
    assert label_of("f_x", [Parameter("f_x", "", tex, (0, 1))]).on_axis() == "f_x"


def test_every_cited_paper_is_in_the_bibliography():
    listed = (Path(__file__).parents[2] / "docs/bibliography.md").read_text()
    for _, paper in PAPERS.values():
        assert all(part in listed for part in paper.split(", ")), paper
