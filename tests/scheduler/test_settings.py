import pytest
from pydantic import ValidationError

from darkforest.pipeline.scheduler.settings import Resources, SchedulerSettings


@pytest.mark.parametrize("key", ["account", "partition", "qos", "constraint"])
@pytest.mark.parametrize("text", ["two words", "a\n", "a\necho", "$HOME", 'a"', "a#b", ""])
@pytest.mark.parametrize("model", [Resources, SchedulerSettings])
def test_text_that_would_break_a_directive_is_refused(model, key, text):
    with pytest.raises(ValidationError, match="cannot go into a batch script"):
        model(**{key: text})


@pytest.mark.parametrize(
    "option", ["-p debug", "--mem 4G", "--comment=a\nb", "--array=1", "--job=x", "--wait"]
)
def test_malformed_and_reserved_options_are_refused(option):
    with pytest.raises(ValidationError, match="sbatch_options"):
        SchedulerSettings(sbatch_options=[option])


def test_what_sites_really_use_is_accepted():
    settings = SchedulerSettings(
        account=20417,
        partition="cpu,cpu-long",
        constraint="[rack1|rack2]&ib",
        modules=["OpenMPI/4.1.5-GCC-12.3.0"],
        sbatch_options=["--exclusive", "--mail-user=a@b.org", "--wait-all-nodes=1"],
    )
    assert settings.account == "20417"
