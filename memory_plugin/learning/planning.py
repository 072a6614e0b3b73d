"""The model's part in recall's optional planner."""

from memory_plugin.index.retriever import QUERY_CHARACTERS
from memory_plugin.learning.model import LanguageModel
from memory_plugin.learning.schemas import Reply, Texts


class Searches(Reply):
    task = "plan"
    queries: Texts


async def plan_searches(model: LanguageModel, message: str) -> list[str]:
    return (await model.ask(Searches, message[:QUERY_CHARACTERS])).queries
