"""Which agent a bot account is."""

from memory_plugin.storage import state
from memory_plugin.storage.session import Transaction


def agent_of(tx: Transaction, agent: str, platform: str, account_id: str) -> str:
    """`agent` for the first account to ask on each platform. Any other is an agent of its own."""
    key = f"account {agent} {platform}"
    if (first := state.get(tx, key)) is None:
        state.put(tx, key, first := account_id)
    return agent if first == account_id else f"{platform}:{account_id}"
