import time
from pathlib import Path

import pytest

from corrigo.storage.errors import CorrigoError, UserError
from corrigo.storage.stores import resending
from corrigo.storage.stores.store import open_store


def test_a_store_that_fails_stops_the_writer_and_is_sent_all_when_it_is_back(monkeypatch):
    monkeypatch.setattr(resending, "SECONDS_BETWEEN_SENDS", 0.001)
    sent, down = [], True

    def send(data):
        if down:
            raise CorrigoError("down")
        sent.append(data)

    appender, lines = resending.ResendingAppender(b"held\n", send), 0
    with pytest.raises(CorrigoError, match="down"):
        while lines < 5000:
            lines += 1
            appender.append(b"line\n")
            time.sleep(0.001)
    down = False
    appender.close()
    assert sent[-1] == b"held\n" + b"line\n" * lines


@pytest.mark.parametrize(
    "location",
    ["s3://", "s3://key:secret@b/p", "s3://b//p", "s3://b/../p", "s3://b/*", "gs://secret@b"],
)
def test_a_bad_address_is_refused_and_not_repeated(location):
    with pytest.raises(UserError) as refusal:
        open_store(location)
    assert "secret" not in str(refusal.value)


def test_an_address_in_a_path_does_not_become_a_folder():
    with pytest.raises(UserError, match="not as a Path"):
        open_store(Path("s3://bucket/prefix"))
