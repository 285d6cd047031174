"""How a group of rollouts shares credit. A reward of None is an answer that could not be judged."""

from collections.abc import Sequence

Rewards = Sequence[float | None]
_AMPLIFICATION = 3  # R³L's


def has_signal(rewards: Rewards) -> bool:
    return len({reward for reward in rewards if reward is not None}) > 1


def amplified(rewards: Rewards) -> list[float]:
    """R³L's advantages, which keep a few successes from being drowned by many failures."""
    decided = [reward for reward in rewards if reward is not None]
    mean = sum(decided) / max(len(decided), 1)

    def advantage(reward: float) -> float:
        lead = reward - mean
        return 1.0 if reward >= 1 else lead * (_AMPLIFICATION if lead >= 0 else 1)

    return [0.0 if reward is None else advantage(reward) for reward in rewards]


def pivots(rollouts: Sequence[list[int]], rewards: Rewards) -> list[int]:
    """How many tokens each rollout shares with one of another reward. Those decided nothing."""
    judged = [pair for pair in zip(rollouts, rewards, strict=True) if pair[1] is not None]

    def pivot(tokens: list[int], reward: float | None) -> int:
        rivals = (other for other, earned in judged if reward not in (None, earned))
        return max((_shared(tokens, other) for other in rivals), default=0)

    return [pivot(tokens, reward) for tokens, reward in zip(rollouts, rewards, strict=True)]


def _shared(one: list[int], other: list[int]) -> int:
    differing = (i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
