import pytest


@pytest.fixture(scope="session")
def reported(reference, tmp_path_factory):
    """The tiny campaign with its report. Tests must not change it."""
    driver = reference.copy_to(tmp_path_factory.mktemp("reported") / "tiny")
    driver.before = driver.stamps("**/*.*")
    driver.output = driver("report").stdout
    return driver
