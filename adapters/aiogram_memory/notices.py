"""What memory has to tell a chat unasked. The commands decide what is due."""

from aiogram_memory.accounts import Accounts
from aiogram_memory.turn import Turn


async def give_notices(accounts: Accounts, turn: Turn) -> None:
    """Safe to call twice for a turn. It updates the receipt, since an admin is let off a block here."""
    commands = (await accounts.of(turn.bot)).commands
    incoming, platform = turn.incoming(), turn.platform()
    if turn.receipt and not (turn.is_edit or turn.notices_given):
        turn.notices_given = True
        turn.receipt = await commands.after_record(incoming, turn.receipt, platform)
    if turn.context is not None:
        await commands.after_recall(incoming, turn.context, platform)
