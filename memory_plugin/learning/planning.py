"""The model's part in recall's optional planner."""

from memory_plugin.learning.model import LanguageModel
from memory_plugin.learning.replies import Reply, Texts
from memory_plugin.storage.search.library import QUERY_CHARACTERS


class Searches(Reply):
    task = "plan"
    queries: Texts


async def plan_searches(model: LanguageModel, message: str) -> list[str]:
    return (await model.ask(Searches, message[:QUERY_CHARACTERS])).queries
