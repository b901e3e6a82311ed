import pytest

from darkforest.pipeline.common.errors import DarkforestError, InputError
from darkforest.pipeline.common.files import read_json, read_text, replacing, write_json


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    path = tmp_path / "result.json"
    write_json(path, {"a": 1})
    with pytest.raises(OSError, match="full"), replacing(path) as temporary:
        temporary.write_text("{half")
        raise OSError("full")
    assert read_json(path) == {"a": 1}
    assert list(tmp_path.iterdir()) == [path]


def test_unreadable_files_are_named(tmp_path):
    path = tmp_path / "file"
    assert read_json(path) is None
    with pytest.raises(InputError, match="No such file"):
        read_text(path)
    path.write_text("caf\xe9", encoding="utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        read_text(path)
    with pytest.raises(DarkforestError, match="damaged"):
        read_json(path)
