"""Test an agent with real native clients and no network. Nothing here leaves 127.0.0.1."""

from xmtp_memory.testing.network import LoopbackXmtp, until
from xmtp_memory.testing.node import Node
from xmtp_memory.testing.people import Exchange, Person

__all__ = ["Exchange", "LoopbackXmtp", "Node", "Person", "until"]
