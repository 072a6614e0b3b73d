"""The tables. Times are seconds since the epoch.

Nothing that a person wrote, their name included, lies outside `contents`: see `storage.contents` for why.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
    text,
)

metadata = MetaData()

Id = BigInteger().with_variant(Integer(), "sqlite")  # only INTEGER is SQLite's own row id


def _partial(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, sqlite_where=text(where), postgresql_where=text(where))


# One row. Every write begins by advancing it, which also makes PostgreSQL's writers take turns.
ticks = Table(
    "ticks",
    metadata,
    Column("tick", BigInteger, nullable=False),
    Column("last_id", BigInteger, nullable=False),  # ids are never used twice
)

chats = Table(
    "chats",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("agent", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("place", Text, nullable=False),
    Column("version", BigInteger, nullable=False, server_default="0"),
    Column("shrunk", BigInteger, nullable=False, server_default="0"),
    Column("length", BigInteger, nullable=False, server_default="0"),
    Column("paused", Boolean, nullable=False, server_default=text("false")),
    Column("sharing", Boolean),
    Column("history_open", Boolean, nullable=False),
    Column("history_opened", Boolean, nullable=False, server_default=text("false")),  # by its admins
    Column("hides_history", Boolean),  # the platform's own setting, once known
    Column("kept_since", Double, nullable=False, server_default="0"),  # when it was last resumed
    Column("timer_checked_at", Double),  # when the platform last confirmed auto_delete, if it can be asked
    Column("topics", Text),  # JSON: the names of its threads
    Column("joined_at", Double, nullable=False, server_default="0"),
    Column("erased_until", Double, nullable=False, server_default="0"),
    Column("moved_to", BigInteger),
    Column("title", Text),
    Column("retention", Double),  # seconds, set by its admins
    Column("auto_delete", Double),  # seconds, the platform's own timer
    Column("erase_at", Double),  # set when the bot is removed
    Column("marks", JSON, nullable=False, server_default="{}"),  # which one-time notices were given
    Column("timezone", Text),  # in the place of the setting
    Column("language", Text),  # of commands and notices, in the place of each speaker's
    Index("chats_by_key", "key", "agent", unique=True),
    Index("chats_by_change", "agent", "version"),
    _partial("chats_to_erase", "erase_at", where="erase_at IS NOT NULL"),
)

members = Table(
    "members",
    metadata,
    Column("chat_id", BigInteger, primary_key=True),
    Column("person", Text, primary_key=True),
    Column("consent", Boolean),  # None until they say
    Column("joined_at", Double),
    Column("left_at", Double),
    Column("seen_at", Double),  # when the bot first saw them, which counts where it missed their joining
    Column("kept_since", Double, nullable=False, server_default="0"),  # when they last agreed
    Column("erased_until", Double, nullable=False, server_default="0"),
    Column("spam_score", Double, nullable=False, server_default="0"),
    Column("scored_at", Double, nullable=False, server_default="0"),
    Column("spam_count", Integer, nullable=False, server_default="0"),
    Column("blocked_until", Double, nullable=False, server_default="0"),
    Column("block_count", Integer, nullable=False, server_default="0"),
    Column("marks", JSON, nullable=False, server_default="{}"),
    Index("members_by_person", "person"),
    sqlite_with_rowid=False,
)


# A query reaches a partial index only by repeating its condition to the letter, with no parameter in it.
UNARCHIVED = text("vector_id > 0 AND archived = false")
UNLEARNT = text("learning = 1")
DELETED = text("status = 4")
LASTING = text("traits >= 256")


items = Table(
    "items",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("chat_id", BigInteger, nullable=False),
    Column("position", BigInteger, nullable=False),  # its number in the chat, in order of arrival
    Column("kind", Text, nullable=False),
    Column("status", SmallInteger, nullable=False),
    Column("key", Text),  # a message's id on its platform; None for all other kinds
    Column("slot", Text),  # what a learnt item is the only one of: a profile, or a content hash
    Column("at", Double, nullable=False),
    Column("since", Double, nullable=False),  # when its oldest source was said
    Column("edited_at", Double),
    Column("expires_at", Double),
    Column("superseded_at", Double),
    Column("author", Text),
    Column("subject", Text),
    Column("sole_author", Text),
    Column("confined", Boolean, nullable=False),  # it may never leave its chat
    Column("thread_id", Text),
    Column("parent_id", BigInteger),
    Column("category", Text),
    Column("shareable", Boolean, nullable=False),
    Column("traits", Integer, nullable=False),  # bits that ranking needs without the text
    Column("usefulness", Double, nullable=False),
    Column("used_at", Double),
    Column("learning", SmallInteger, nullable=False),
    Column("content_id", BigInteger, nullable=False),
    Column("vector_id", BigInteger),  # None until embedded; 0 where the embedder cannot read the text
    Column("archived", Boolean, nullable=False),  # its vector is in Chroma
    Column("version", BigInteger, nullable=False),
    _partial("items_by_key", "chat_id", "key", where="key IS NOT NULL", unique=True),
    _partial("items_by_slot", "chat_id", "slot", where="slot IS NOT NULL", unique=True),
    Index("items_by_time", "chat_id", "at"),
    Index("items_by_position", "chat_id", "position"),
    Index("items_by_version", "chat_id", "version"),
    Index("items_by_author", "chat_id", "author", "at"),
    _partial("items_by_parent", "parent_id", where="parent_id IS NOT NULL"),
    _partial("items_learnt", "chat_id", "subject", "kind", where="key IS NULL"),
    _partial("items_confined", "chat_id", where="confined"),
    _partial("items_by_thread", "chat_id", "thread_id", "at", where="thread_id IS NOT NULL"),
    _partial("items_lasting", "chat_id", "author", "traits", where=LASTING.text),
    _partial("items_to_embed", "at", where="vector_id IS NULL"),
    _partial("items_to_archive", "chat_id", "at", where=UNARCHIVED.text),
    _partial("items_to_learn", "chat_id", "at", where=UNLEARNT.text),
    _partial("items_to_expire", "expires_at", where="expires_at IS NOT NULL"),
    _partial("items_to_purge", "id", where=DELETED.text),
)

contents = Table(
    "contents",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("data", LargeBinary, nullable=False),  # an item's text and details as JSON, or its vector
    Column("terms", LargeBinary, nullable=False),  # the text's search terms
)

words = Table(
    "words",
    metadata,
    Column("chat_id", BigInteger, primary_key=True),
    Column("term", Integer, primary_key=True, autoincrement=False),
    Column("item_id", BigInteger, primary_key=True),
    Column("sole_author", SmallInteger, nullable=False),  # a short hash, to narrow a search to own words
    sqlite_with_rowid=False,
)

# What each derived item came from. Erasure follows these links.
sources = Table(
    "sources",
    metadata,
    Column("item_id", BigInteger, primary_key=True),
    Column("source_id", BigInteger, primary_key=True),
    Column("cited", Boolean, nullable=False),  # evidence, as against text that it merely repeats
    Column("background", Boolean, nullable=False, server_default=text("false")),  # only shown to a reply
    Index("sources_by_source", "source_id"),
    sqlite_with_rowid=False,
)

# Replies that were shown a deleted item, until the purge has compared their meanings.
comparisons = Table(
    "comparisons",
    metadata,
    Column("item_id", BigInteger, primary_key=True),
    Column("source_id", BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

# How many messages and replies each agent holds from each day (UTC), so that a chart need not count them.
daily_messages = Table(
    "daily_messages",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("day", Integer, primary_key=True, autoincrement=False),
    Column("messages", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# How far each person has moved an item's usefulness.
votes = Table(
    "votes",
    metadata,
    Column("item_id", BigInteger, primary_key=True),
    Column("person", Text, primary_key=True),
    Column("way", Text, primary_key=True),  # by a handler's outcome, a reaction or a rating
    Column("value", Double, nullable=False),
    sqlite_with_rowid=False,
)

# Erased messages, so that a redelivery, an import or a restore does not bring them back.
tombstones = Table(
    "tombstones",
    metadata,
    Column("chat_id", BigInteger, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("tick", BigInteger, nullable=False, server_default="0"),
    Index("tombstones_by_tick", "tick"),
    sqlite_with_rowid=False,
)

# Vectors that Chroma has yet to drop.
stale_vectors = Table(
    "stale_vectors",
    metadata,
    Column("chat_id", BigInteger, primary_key=True),
    Column("item_id", BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

# Small bookkeeping: the embedder's name, bot accounts, job clocks, model spend, leases.
state = Table(
    "state",
    metadata,
    Column("key", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)
