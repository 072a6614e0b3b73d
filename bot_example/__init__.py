"""A small bot with long-term memory. Start with `bot.py`; run it with `python -m bot_example`."""
