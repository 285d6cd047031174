"""Append where a store cannot: send the whole file again, now and then, from a thread."""

import threading
from collections.abc import Callable

from corrigo.storage.errors import CorrigoError

SECONDS_BETWEEN_SENDS = 2.0


class ResendingAppender:
    def __init__(self, held: bytes, send: Callable[[bytes], None]) -> None:
        self._data, self._sent, self._send = bytearray(held), len(held), send
        self._failure: Exception | None = None
        self._over = threading.Event()
        self.closed = False
        self._sender = threading.Thread(target=self._keep_sending, daemon=True)
        self._sender.start()

    def append(self, line: bytes) -> None:
        self._data += line
        # To go on would be to pay for results that nothing keeps.
        if self._failure:
            raise self._failure

    def read(self, start: int, length: int) -> bytes:
        return bytes(self._data[start : start + length if length >= 0 else None])

    def close(self) -> None:
        self._over.set()
        self._sender.join()
        self._send_news()
        self.closed = True

    def _keep_sending(self) -> None:
        while not self._over.wait(SECONDS_BETWEEN_SENDS):
            try:
                self._send_news()
                self._failure = None
            except (CorrigoError, OSError) as error:
                self._failure = error

    def _send_news(self) -> None:
        if len(self._data) > self._sent:
            data = bytes(self._data)
            self._send(data)
            self._sent = len(data)
