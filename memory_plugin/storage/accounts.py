"""Which agent a bot account is."""

from memory_plugin.storage.sql import state
from memory_plugin.storage.sql.session import Transaction


def agent_of(tx: Transaction, agent: str, platform: str, account_id: str) -> str:
    """`agent` for the first account to ask on each platform. Any other is an agent of its own."""
    key = _key(agent, platform)
    if (first := state.get(tx, key)) is None:
        state.put(tx, key, first := account_id)
    return agent if first == account_id else f"{platform}:{account_id}"


def account_of(tx: Transaction, agent: str, platform: str) -> str | None:
    """The bot account behind an agent, once one has used the store."""
    own = agent.removeprefix(f"{platform}:") if agent.startswith(f"{platform}:") else None
    account: str | None = state.get(tx, _key(agent, platform), own)
    return account


def _key(agent: str, platform: str) -> str:
    return f"account {agent} {platform}"
