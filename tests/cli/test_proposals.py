import json

import pytest

SUMMARY = "rounds/01/analyses/axion/summary.json"


def test_the_direct_test_closes_a_campaign_and_stays_out_of_training(finished):
    before = finished.stamps("rounds/**/*.*")
    finished.configure(run={"direct_test": True})
    assert not finished.status()["finished"]
    output = finished("run").stdout
    test, limit = finished.read("direct_test.json"), finished.read(SUMMARY)["limit"]
    assert "Direct test: simulation 9" in output and finished.status()["finished"]
    assert test["point"]["log10_mass"] == limit["value"]
    assert finished.status()["simulations"][9]["role"] == "test"
    assert 0 < test["result"]["rms_difference"] < 0.2 and test["result"]["points"] == 8
    assert finished.stamps("rounds/**/*.*") == before
    assert finished("run").stdout == output

    del test["result"]
    (finished.root / "direct_test.json").write_text(json.dumps(test))
    (finished.root / "sims/0009/flux.json").unlink()
    (finished.root / "sims/0009/output/PART_001/0/Density/000000").write_bytes(b"")
    assert "run.direct_test: false" in finished("run", status=1).stderr


def test_more_runs_join_a_round_under_way_and_keep_clear_of_its_own(finished):
    assert "No round is under way" in finished("propose", "--more", 1, status=2).stderr
    finished.configure(run={"max_rounds": 2, "max_simulations": 11})
    first = json.loads(finished("propose", "--json").stdout)["batch"]
    assert "room for 1 more" in finished("propose", "--more", 2, status=2).stderr
    (member,) = json.loads(finished("propose", "--more", 1, "--json").stdout)["batch"]
    runs = [each for each in finished.status()["simulations"] if each["round"] == 2]
    alphas = [each["inputs"]["alpha"] for each in (*first, member)]
    assert [each["parameters"]["alpha"] for each in runs] == pytest.approx(alphas)
    assert len(set(alphas)) == 3
    assert list(finished.read("rounds/02/design.json")["targets"]) == ["9", "10", "11"]


def test_a_proposal_says_where_runs_sit_and_where_they_landed(fresh):
    heating = {"heat_amplitude": [0.5, 2.5], "z_rei": [7, 11]}
    fresh.configure(inputs=heating, design={"runs": 9}, propose={"batches": [1]})
    output = fresh("run").stdout
    (landed,) = fresh.read("rounds/01/proposal.json")["landed"]
    assert (
        landed["intended"].items()
        <= fresh.read("rounds/00/proposal.json")["batch"][0]["target"].items()
    )
    assert (
        landed["reached"]["T0_z4.95"] == fresh.read(f"sims/{landed['id']:04}/flux.json")["T0_K"][0]
    )
    assert landed["reached"] == pytest.approx(landed["intended"], rel=0.05)
    for words in ("missed its intended IGM", "T0_z4.24 = ", "of the emulator's variance", "core-h"):
        assert words in output
