"""A bot in a process of its own, to be killed, and the audit of what it leaves."""
