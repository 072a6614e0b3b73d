"""A person's spam score in one chat, and the blocks that it leads to."""

from dataclasses import dataclass, replace
from typing import Self

from memory_plugin.storage.chats import Member

BLOCK_THRESHOLD = 3.0

_HOUR = 3600
_DECAY_PER_HOUR = 0.9
_CLEAN_CREDIT = 0.1
_FIRST_BLOCK, _LONGEST_BLOCK = _HOUR, 7 * 24 * _HOUR
_FIRST_DM_BLOCK, _LONGEST_DM_BLOCK = 5 * 60, 30 * 60  # a DM has no moderator to lift it


@dataclass(frozen=True, slots=True)
class SpamScore:
    spam_score: float = 0.0
    scored_at: float = 0.0
    spam_count: int = 0
    blocked_until: float = 0.0
    block_count: int = 0

    @classmethod
    def of(cls, member: Member) -> Self:
        return cls(
            member.spam_score, member.scored_at, member.spam_count, member.blocked_until, member.block_count
        )

    def is_blocked(self, now: float) -> bool:
        return now < self.blocked_until

    def score(self, now: float) -> float:
        if self.is_blocked(now):
            return self.spam_score
        if self.scored_at < self.blocked_until:
            return 0.0  # a block that was served settles the score
        return float(self.spam_score * _DECAY_PER_HOUR ** (max(0.0, now - self.scored_at) / _HOUR))

    def after_clean(self, now: float, *, in_dm: bool) -> Self:
        """In a DM only an unbroken flood adds up, and not a message sent twice now and then."""
        return self._scored(0.0 if in_dm else max(0.0, self.score(now) - _CLEAN_CREDIT), now)

    def after_spam(self, now: float, *, in_dm: bool, may_block: bool = True) -> Self:
        scored = replace(self._scored(self.score(now) + 1, now), spam_count=self.spam_count + 1)
        if scored.spam_score < BLOCK_THRESHOLD or not may_block:
            return scored
        first, longest = (_FIRST_DM_BLOCK, _LONGEST_DM_BLOCK) if in_dm else (_FIRST_BLOCK, _LONGEST_BLOCK)
        length = min(first * 2 ** min(self.block_count, 10), longest)
        return replace(scored, blocked_until=scored.scored_at + length, block_count=self.block_count + 1)

    def _scored(self, score: float, now: float) -> Self:
        return replace(self, spam_score=score, scored_at=max(now, self.scored_at))
