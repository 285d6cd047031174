import asyncio
import signal
from contextlib import closing

import pytest

from corrigo.pipelines.event_loop import EventLoop


class Terminated(BaseException):
    pass


def test_the_error_of_a_signal_cancels_the_work_and_is_raised_once_that_has_cleared_up():
    def terminate(*_):
        raise Terminated

    async def work():
        try:
            await asyncio.sleep(60)
        finally:
            await asyncio.sleep(0.05)
            cleaned.append(True)

    cleaned, before = [], signal.signal(signal.SIGTERM, terminate)
    try:
        with closing(EventLoop()) as loop:
            with pytest.raises(Terminated):
                loop.run(work(), meanwhile=lambda: signal.raise_signal(signal.SIGTERM))
            assert cleaned
    finally:
        signal.signal(signal.SIGTERM, before)


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt, SystemExit])
def test_any_error_of_the_work_reaches_the_caller_and_the_loop_goes_on(error):
    async def fail():
        raise error

    with closing(EventLoop()) as loop:
        with pytest.raises(error):
            loop.run(fail())
        assert loop.run(asyncio.sleep(0, "after")) == "after"
