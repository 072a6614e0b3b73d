"""What memory has to tell a chat unasked. The commands decide what is due."""

import asyncio
from dataclasses import replace
from weakref import WeakValueDictionary

from aiogram_memory.accounts import Account, Accounts
from aiogram_memory.turn import Turn
from memory_plugin.model.items import Receipt, Refusal


class Notices:
    def __init__(self, accounts: Accounts) -> None:
        self._accounts = accounts
        self._by_speaker = WeakValueDictionary[tuple[int, str], asyncio.Lock]()

    def may_be_due(self, turn: Turn) -> bool:
        """False for most messages, which spares each of them a task."""
        account = self._accounts.known(turn.bot)
        if account is None or turn.receipt is None or turn.context is not None:
            return True
        return account.commands.has_notice_for(turn.identity, turn.receipt)

    async def give(self, turn: Turn) -> None:
        """Safe to call twice for a turn. It updates the receipt, since an admin is let off a block here."""
        account = await self._accounts.of(turn.bot)
        async with self._by_speaker.setdefault(turn.speaker_key, asyncio.Lock()):
            if turn.receipt and not (turn.is_edit or turn.notices_given):
                turn.notices_given = True
                turn.receipt = await _settle(account, turn, turn.receipt)
        if turn.context is not None:
            await account.commands.after_recall(turn.incoming(), turn.context, turn.platform())


async def _settle(account: Account, turn: Turn, receipt: Receipt) -> Receipt:
    settled = await account.commands.after_record(turn.incoming(), receipt, turn.platform())
    if not receipt.is_blocked or await account.commands.is_blocked(turn.identity):
        return settled
    # A burst of an admin's messages can reach the block before their rights are known.
    if receipt.refusal is Refusal.BLOCKED:
        return await turn.record_in(account.memory)
    return replace(settled, is_blocked=False)
