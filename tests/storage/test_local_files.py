import pytest

from corrigo.storage.errors import UserError
from corrigo.storage.local_files import alone_in, written_whole


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "new" / "report.html"
    with written_whole(path) as partial:
        partial.write_text("first")
    with pytest.raises(KeyboardInterrupt), written_whole(path) as partial:
        partial.write_text("half of the sec")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in path.parent.iterdir()] == [
        ("report.html", "first")
    ]


def test_a_folder_has_one_holder_at_a_time(tmp_path):
    with (
        alone_in(tmp_path, "first"),
        pytest.raises(UserError, match="second"),
        alone_in(tmp_path, "second"),
    ):
        pass
    with alone_in(tmp_path, "third"):
        pass
