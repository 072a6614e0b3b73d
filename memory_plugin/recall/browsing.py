"""What a person may look up in a chat without a query. Every read goes through the audience rule."""

from memory_plugin.store import Store


class Browser:
    def __init__(self, store: Store, agent: str) -> None:
        self._store, self._agent = store, agent
