from concurrent.futures import ThreadPoolExecutor

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

from darkforest.pipeline.common.errors import DarkforestError, InputError
from darkforest.pipeline.voids.learning import fitting
from darkforest.pipeline.voids.learning.search import search, tuned
from darkforest.pipeline.voids.learning.settings import LearningSettings

from .suites import suite

TRAINING = suite(60, 0, (200, 200))


def poorly_set(trials):
    return LearningSettings(
        network="ellipticity",
        members=2,
        epochs=6,
        learning_rate=1e-7,
        trials=trials,
        ranges={"width": (4, 32)},
    )


def trials_in(journal):
    storage = JournalStorage(JournalFileBackend(str(journal)))
    return optuna.load_study(study_name=None, storage=storage).trials


def test_workers_share_a_study(tmp_path):
    settings, journal = poorly_set(20), tmp_path / "study.journal"

    def share(worker):
        return search(TRAINING, settings, journal, worker=worker, workers=3, device="cpu")

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(share, [0, 1])) == [7, 7]
    with pytest.raises(DarkforestError, match=r"6 trials .* have not finished"):
        tuned(TRAINING, settings, journal)
    assert [search(TRAINING, settings, journal) for _ in range(2)] == [6, 0]
    trials = trials_in(journal)
    assert sorted(each.user_attrs["slot"] for each in trials) == list(range(20))
    assert len({each.params.get("learning_rate") for each in trials}) == 20


def test_a_study_prunes_and_beats_poor_settings(tmp_path):
    """With one worker, since what several find depends on the order in which they finish."""
    settings, journal = poorly_set(12), tmp_path / "study.journal"
    search(TRAINING, settings, journal, device="cpu")
    trials = trials_in(journal)
    assert any(each.state.name == "PRUNED" and each.last_step < 6 for each in trials)
    best = min((each for each in trials if each.state.name == "COMPLETE"), key=lambda t: t.value)
    assert best.value < next(each.value for each in trials if not each.params) - 0.5
    assert tuned(TRAINING, settings, journal) == settings.model_copy(update=best.params)
    for name, (low, high) in settings.search_ranges().items():
        assert all(low <= each.params[name] <= high for each in trials if each.params)


def test_an_interrupted_search_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    search(TRAINING, poorly_set(8), whole, device="cpu")
    search(TRAINING, poorly_set(6), broken, device="cpu")

    def interrupted(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fitting, "fit", interrupted)
        search(TRAINING, poorly_set(8), broken)
    assert search(TRAINING, poorly_set(8), broken, device="cpu") == 2
    resumed = [(t.params, t.value) for t in trials_in(broken) if t.state.name != "FAIL"]
    assert resumed == [(t.params, t.value) for t in trials_in(whole)]


def test_trials_on_other_data_are_not_reused_and_other_files_are_left_alone(tmp_path):
    journal = tmp_path / "study.journal"
    assert search(TRAINING, poorly_set(1), journal) == 1
    assert search(suite(60, 1), poorly_set(1), journal) == 1
    lines = journal.read_text().splitlines(keepends=True)
    journal.write_text("".join([*lines[:3], lines[3][:20], *lines[4:]]))
    with pytest.raises(InputError, match="cut short"):
        search(TRAINING, poorly_set(1), journal)
    journal.write_text("notes\n")
    with pytest.raises(InputError, match="not the journal"):
        search(TRAINING, poorly_set(1), journal)
    assert journal.read_text() == "notes\n"
