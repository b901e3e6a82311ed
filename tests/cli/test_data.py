import hashlib
import json
import socket
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from click.testing import CliRunner

from darkforest.cli.data import data
from darkforest.pipeline.common.errors import DarkforestError, InputError
from darkforest.pipeline.inference.data.catalogue import PUBLISHED, Part

FILES = {"p.txt": b"4.2 0.01 70 3 4\n4.2 0.1 2 0.3 0.4\n", "sub/c=1.txt": b"9 0\n0 0.09\n"}


def run(*arguments):
    return CliRunner().invoke(data, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture
def served(tmp_path):
    for name in PUBLISHED:
        (tmp_path / "served" / name / "sub").mkdir(parents=True)
        for file, content in FILES.items():
            (tmp_path / "served" / name / file).write_bytes(content)
    return tmp_path / "served"


@pytest.fixture(autouse=True)
def cache(tmp_path, served, monkeypatch):
    """Every published set becomes two small files on a loopback server."""
    handler = partial(SimpleHTTPRequestHandler, directory=served)
    part = Part(*((name, hashlib.sha256(content).hexdigest()) for name, content in FILES.items()))
    monkeypatch.setenv("DARKFOREST_DATA", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        for name in PUBLISHED:
            address = f"http://127.0.0.1:{server.server_port}/{name}"
            small = replace(PUBLISHED["xq100"], name=name, address=address, parts=(part,))
            monkeypatch.setitem(PUBLISHED, name, small)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield tmp_path / "cache"
        server.shutdown()


def test_fetch_then_show_by_name_or_folder(cache, served):
    assert run("fetch").splitlines() == [f"{name}: {cache / name}" for name in PUBLISHED]
    for source in ("xq100", served / "xq100"):
        shown = json.loads(run("show", source, "--json"))
        assert (shown["z"], shown["k_s_km"], shown["p1d_km_s"]) == ([4.2] * 2, [0.01, 0.1], [70, 2])
        assert shown["sigma_km_s"] == pytest.approx([5, 0.5])


def test_fetch_downloads_only_what_is_missing_or_damaged(cache, served):
    run("fetch", "xq100")
    (served / "xq100/sub/c=1.txt").unlink()
    (cache / "xq100/p.txt").write_text("cut sho")
    run("fetch", "xq100")
    assert {name: (cache / "xq100" / name).read_bytes() for name in FILES} == FILES


def test_a_wrong_download_is_discarded_and_the_other_sets_still_arrive(cache, served):
    (served / "boera2019/p.txt").write_text("<html>Sign in</html>")
    (served / "xq100/p.txt").unlink()
    with pytest.raises(DarkforestError, match=r"(?s)boera2019: .*wrong checksum.*xq100: .*404"):
        run("fetch")
    kept = {path.relative_to(cache).parts[0] for path in cache.rglob("*") if path.is_file()}
    assert kept == {"kodiaq-squad"}


def test_with_no_connection_it_says_which_files_to_put_where(cache):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        mirror = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(DarkforestError, match="no connection") as caught:
            run("fetch", "xq100", "--mirror", mirror)
    for name in FILES:
        assert f"{mirror}/xq100/{name}\n    as {cache / 'xq100' / name}" in str(caught.value)


def test_a_cache_that_cannot_be_written(cache):
    cache.write_text("a file where the folder should be")
    with pytest.raises(DarkforestError, match="set DARKFOREST_DATA"):
        run("fetch", "xq100")


def test_show_says_what_it_understood_and_can_read_its_own_output(tmp_path):
    path = tmp_path / "mine.txt"
    path.write_text("-2 70 9 1\n-1 2 0.5 1\n")
    stated = "--columns", "{k: 1, p1d: 2, errors: 3}", "--redshift", 5, "--k-scale", "log10"
    points = json.loads(run("show", path, *stated, "--json"))
    text = run("show", path, *stated)
    assert "k: column 1, as log10 k in s/km" in text
    assert "unused: column 4" in text
    path.write_text(text)
    again = json.loads(run("show", path, "--json"))
    assert again | {"notes": []} == points | {"notes": []}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fetch", "sdss"], "Choose from boera2019"),
        (["show", "absent.csv"], "Cannot read absent.csv"),
        (["show", "xq100"], "data fetch xq100"),
        (["show", "xq100", "--redshift", "4"], "only your own table takes redshift"),
        (["show", "a.csv", "--columns", "{z: "], "not a mapping"),
        (["show", "a.csv", "--columns", "{power: 2}"], "--columns power"),
        (["show", "a.csv", "--omega-m", "nan"], "--omega-m nan"),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises(InputError, match=message):
        run(*arguments)
