"""The floor: a bare client that keeps nothing."""

import asyncio
from typing import Any

import aiohttp

from benchmarks.peers.job import CONCURRENCY, SAMPLES, is_correct, job, report


async def main() -> None:
    problems, url, folder = job()
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=CONCURRENCY)) as session:

        async def sample(problem: dict[str, Any]) -> bool:
            body = {
                "model": "replay",
                "messages": [{"role": "user", "content": problem["question"]}],
            }
            async with session.post(f"{url}/chat/completions", json=body) as response:
                reply = await response.json()
            return is_correct(problem["answer"], reply["choices"][0]["message"]["content"])

        async def work() -> list[bool]:
            return [await sample(problem) for problem in waiting]

        waiting = iter(problems * SAMPLES)
        shares = await asyncio.gather(*(work() for _ in range(CONCURRENCY)))
        report(folder, [verdict for share in shares for verdict in share])


if __name__ == "__main__":
    asyncio.run(main())
