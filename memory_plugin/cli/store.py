"""The commands for the store as a whole, which holds every agent."""

import os
from typing import Annotated

import typer

from memory_plugin.cli.output import counted
from memory_plugin.cli.shell import Shell, Yes
from memory_plugin.model.errors import InputError

Place = Annotated[
    str | None,
    typer.Argument(help="A file, a folder or a URL such as s3://bucket/bot/. By default, backup_url."),
]


async def backup(shell: Shell, place: Place = None) -> None:
    """Copy the store as of this moment, while the bot runs. An encrypted store gives an encrypted copy."""
    url = _url(shell, place)
    with shell.out.progress("Backing up"):
        written = await (await shell.store()).back_up(url)
    shell.out.result({"backup": written}, f"Wrote {written}.")


def restore(
    shell: Shell,
    place: Place = None,
    other_key: Annotated[
        bool, typer.Option("--other-key", help="Ask for the key that the backup has.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Put a backup, or a folder's newest, in the store's place. Stop the bot first. Erasures since then stay."""
    from memory_plugin import admin

    url = _url(shell, place)
    key = _secret("MEMORY_OLD_ENCRYPTION_KEY", "The backup's key", twice=False) if other_key else None

    def confirm(plan: admin.Restored) -> None:
        shell.confirm(
            f"This replaces the {counted(plan.replaced_items, 'item')} in {shell.settings.data_dir} "
            f"with the {plan.items:,} of {plan.source}. What came since the backup is lost.",
            yes,
        )

    restored = admin.restore(shell.settings, url, backup_key=key, before_replacing=confirm)
    shell.out.result(
        vars(restored) | {"kept_aside": restored.kept_aside and str(restored.kept_aside)},
        f"Restored {counted(restored.items, 'item')} from {restored.source}.",
    )
    if restored.erased_again:
        shell.out.say(f"Left out {restored.erased_again:,} that had been erased since.")
    if restored.edited_again:
        shell.out.say(f"Kept the newer text of {restored.edited_again:,} that had been edited since.")
    if restored.fault:
        shell.out.note(f"The replaced store could not be read in full: {restored.fault}")
        shell.out.note("Erasures and opt-outs made since the backup may be missing: make them again.")
    if restored.kept_aside:
        shell.out.note(
            f"It is kept as {restored.kept_aside}. No erasure reaches that file, so delete it soon."
        )


async def reindex(shell: Shell) -> None:
    """Make every vector again, and rebuild Chroma from them. Search by words goes on meanwhile."""
    admin = await shell.store()
    count = await admin.drop_vectors()
    await shell.embed_backlog(admin)
    shell.out.result({"items": count}, f"Reindexed {counted(count, 'item')}.")


def encrypt(
    shell: Shell,
    new_key: Annotated[bool, typer.Option("--new-key", help="Change the key; asks for the new one.")] = False,
) -> None:
    """Encrypt the store with MEMORY_ENCRYPTION_KEY, or change its key. Stop the bot first."""
    from memory_plugin import admin

    is_asked = new_key or shell.settings.encryption_key is None or "MEMORY_NEW_ENCRYPTION_KEY" in os.environ
    key = _secret("MEMORY_NEW_ENCRYPTION_KEY", "The new key", twice=True) if is_asked else None
    changed = admin.encrypt(shell.settings, key)
    shell.out.result(
        {"changed": changed}, "The store is encrypted." if changed else "It has that key already."
    )
    if changed:
        shell.out.say(
            "Start the bot with that key in MEMORY_ENCRYPTION_KEY. Older backups keep their key, or none."
        )


def move(shell: Shell) -> None:
    """Copy the embedded store into an empty PostgreSQL database. Stop the bot first."""
    from memory_plugin import admin

    settings = shell.settings
    url = (
        None
        if settings.database_url
        else _secret("MEMORY_NEW_DATABASE_URL", "The PostgreSQL address", twice=False)
    )
    count = admin.move(settings, url)
    shell.out.result({"items": count}, f"Copied {counted(count, 'item')}.")
    shell.out.say(
        "Start the bot with that address in MEMORY_DATABASE_URL, and no MEMORY_ENCRYPTION_KEY. Chroma fills itself. "
        f"Once it runs, delete memory.db in {settings.data_dir} or, with a Chroma server, that whole folder: "
        "no later erasure reaches it."
    )


def _url(shell: Shell, place: str | None) -> str:
    if place:
        return place
    if shell.settings.backup_url is None:
        raise InputError("Name a file, a folder or a URL, or set MEMORY_BACKUP_URL.")
    return shell.settings.backup_url.rstrip("/") + "/"


def _secret(variable: str, question: str, *, twice: bool) -> str:
    """Never an argument, which other users of the machine could see."""
    return os.environ.get(variable) or str(
        typer.prompt(f"{question} (or set {variable})", hide_input=True, confirmation_prompt=twice, err=True)
    )
