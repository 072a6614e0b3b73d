"""`python -m bot_example --xmtp`: on a real network with XMTP_WALLET_KEY, on a stand-in node without."""

import xmtp_memory  # noqa: F401 (first, for its message when the extra is missing)

# isort: split
import sys
from pathlib import Path

from pydantic import SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict
from xmtp import ClientOptions

from bot_example.answers import describe_model
from bot_example.terminal import throwaway_settings
from bot_example.xmtp_bot import equip
from bot_example.xmtp_tour import Stage, play_tour, take_turns
from memory_plugin import Memory, SettingsError
from xmtp_memory import create_agent, run_forever
from xmtp_memory.testing import LoopbackXmtp


class Environment(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="XMTP_",
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
    )

    wallet_key: SecretStr | None = None
    env: str = ""
    api_url: str | None = None
    gateway_host: str | None = None
    db_encryption_key: SecretStr | None = None

    def options(self) -> ClientOptions:
        match self.env.strip().lower():
            case "dev" | "production" | "local" as network:
                key = self.db_encryption_key.get_secret_value() if self.db_encryption_key else None
                return ClientOptions(
                    network, self.api_url, gateway_host=self.gateway_host, db_encryption_key=key
                )
        raise SettingsError(
            "With XMTP_WALLET_KEY, set XMTP_ENV to the network to join: dev, production or local."
        )


async def main() -> None:
    environment = Environment()
    if environment.wallet_key:
        await run_on_network(environment.wallet_key.get_secret_value(), environment.options())
    else:
        await run_on_loopback()


async def run_on_network(wallet_key: str, options: ClientOptions) -> None:
    memory, agent = Memory(), await create_agent(wallet_key, options)
    equip(agent, memory)
    address = agent.client.account_identifier
    print(describe_model(memory.settings))
    agent.on(
        "start", lambda _: print(f"Listening on {options.env} as {address and address.value}.", flush=True)
    )
    await run_forever(agent)


async def run_on_loopback() -> None:
    async with LoopbackXmtp() as network:
        memory, agent = Memory(throwaway_settings(Path(network.folder) / "memory")), await network.agent()
        equip(agent, memory, display_name=network.name_of)
        async with network.running(agent):
            stage = Stage(network, memory)
            stage.narrate("This is bot_example/xmtp_bot.py with real XMTP clients, on a stand-in node.")
            stage.narrate(
                f"Set XMTP_WALLET_KEY and XMTP_ENV for a real network. {describe_model(memory.settings)}"
            )
            await play_tour(stage)
            if sys.stdin and sys.stdin.isatty():
                await take_turns(stage)
