"""The `memory-plugin` command. Its modules import the library only when a command runs, so help is quick."""

import gc

import typer

from memory_plugin.cli import erase, history, jobs, knowledge, notes, recall, serving, status, store
from memory_plugin.cli.shell import add_commands

app = typer.Typer(
    name="memory-plugin",
    help="Look after a bot's memory. Settings come from MEMORY_* variables, .env and memory.toml, as the bot's do.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
add_commands(app, "Look", serving.inspect, status.stats, status.chats, status.people, status.doctor)
add_commands(
    app,
    "Read as a person",
    recall.context,
    recall.search,
    recall.messages,
    recall.facts,
    recall.who,
    recall.digest,
)
add_commands(app, "History", history.import_, history.learn, history.export)
add_commands(app, "Erase", erase.forget, erase.reset)
add_commands(app, "The store", store.backup, store.restore, store.reindex, store.encrypt, store.move)
add_commands(app, "Run", serving.serve, serving.mcp)

jobs_app = typer.Typer(name="jobs", help="Run the learning jobs, or see how they went.", no_args_is_help=True)
add_commands(jobs_app, None, jobs.run, jobs.status)
app.add_typer(jobs_app, rich_help_panel="Run")

knowledge_app = typer.Typer(
    name="knowledge", help="Texts that every chat may be shown.", no_args_is_help=True
)
add_commands(knowledge_app, None, knowledge.add, knowledge.list_, knowledge.remove)
app.add_typer(knowledge_app, rich_help_panel="History")

notes_app = typer.Typer(name="notes", help="A group's own notes, such as its rules.", no_args_is_help=True)
add_commands(notes_app, None, notes.add, notes.list_)
app.add_typer(notes_app, rich_help_panel="History")


def main() -> None:
    gc.set_threshold(50_000)  # by default, collecting takes a seventh of an import's time
    app(prog_name="memory-plugin")
