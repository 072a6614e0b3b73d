"""Which agent a bot account is."""

from memory_plugin.storage import chats
from memory_plugin.storage.maintenance import exporting
from memory_plugin.storage.sql import state
from memory_plugin.storage.sql.session import Transaction

_PREFIX = "account "


def agent_of(tx: Transaction, agent: str, platform: str, account_id: str) -> str:
    """`agent` for the first account to ask on each platform. Any other is an agent of its own."""
    key = _key(agent, platform)
    if (first := state.get(tx, key)) is None:
        state.put(tx, key, first := account_id)
    if first == account_id:
        return agent
    own = f"{platform}:{account_id}"
    state.put(tx, _key(own, platform), account_id)  # known before its first chat
    return own


def agents(tx: Transaction) -> list[str]:
    """Those that have a chat, knowledge or a bot account."""
    return sorted({*chats.agents(tx), *(key.split(" ")[0] for key in exporting.states_under(tx, _PREFIX))})


def account_of(tx: Transaction, agent: str, platform: str) -> str | None:
    """The bot account behind an agent, once one has used the store."""
    own = agent.removeprefix(f"{platform}:") if agent.startswith(f"{platform}:") else None
    account: str | None = state.get(tx, _key(agent, platform), own)
    return account


def _key(agent: str, platform: str) -> str:
    return f"{_PREFIX}{agent} {platform}"
