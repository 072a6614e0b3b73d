"""Telegram on loopback, for testing a bot: a Bot API server, and people who talk through it."""

from aiogram_memory.testing.client import LoopbackTelegram
from aiogram_memory.testing.people import Exchange, Person
from aiogram_memory.testing.server import Call, LoopbackBotAPI
from aiogram_memory.testing.world import Room

__all__ = ["Call", "Exchange", "LoopbackBotAPI", "LoopbackTelegram", "Person", "Room"]
