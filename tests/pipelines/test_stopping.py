import asyncio
import signal

import pytest

from corrigo.pipelines.stopping import run_stoppably


class Terminated(BaseException):
    pass


def test_a_sigterm_inside_a_callback_still_cancels_the_work_and_is_raised():
    def terminate(*_):
        raise Terminated

    async def work():
        asyncio.get_running_loop().call_soon(signal.raise_signal, signal.SIGTERM)
        try:
            await asyncio.sleep(5)
        except asyncio.CancelledError:
            cleaned.append(True)
            raise

    cleaned, before = [], signal.signal(signal.SIGTERM, terminate)
    try:
        with pytest.raises(Terminated):
            run_stoppably(work())
        assert cleaned
    finally:
        signal.signal(signal.SIGTERM, before)
