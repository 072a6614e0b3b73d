"""Long-term memory for XMTP agents: `setup_memory(agent)`. Importing this also repairs the SDK."""

import xmtp_memory.requirements  # isort: split

import xmtp_memory.workarounds  # noqa: F401
from memory_plugin.commands import CommandNames
from memory_plugin.model.unrecorded import off_the_record
from xmtp_memory.answering import SpeakerBlocked, recall, tools
from xmtp_memory.audience import identify
from xmtp_memory.content import text_of
from xmtp_memory.replies import AudienceChanged
from xmtp_memory.running import create_agent, run_forever
from xmtp_memory.setup import setup_memory

__all__ = [
    "AudienceChanged",
    "CommandNames",
    "SpeakerBlocked",
    "create_agent",
    "identify",
    "off_the_record",
    "recall",
    "run_forever",
    "setup_memory",
    "text_of",
    "tools",
]
