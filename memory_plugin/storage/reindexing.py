"""For migrations: makes every stored item's search terms again, after a change to how they are made."""

from sqlalchemy import Connection, bindparam, column, delete, insert, select, table, update

from memory_plugin.storage import contents
from memory_plugin.storage.rows import decode_body
from memory_plugin.storage.writing import Content, author_hash

_BATCH = 2000
# Only the columns that are needed, so that a migration can call this whatever later ones add.
_ITEMS = table("items", *map(column, ("id", "chat_id", "sole_author", "content_id", "traits")))
_CONTENTS = table("contents", *map(column, ("id", "data", "terms")))
_WORDS = table("words", *map(column, ("chat_id", "term", "item_id", "sole_author")))
_STORED = select(_ITEMS, _CONTENTS.c.data).join(_CONTENTS, _CONTENTS.c.id == _ITEMS.c.content_id)
_SET_TERMS = update(_CONTENTS).where(_CONTENTS.c.id == bindparam("row")).values(terms=bindparam("new"))
_SET_TRAITS = update(_ITEMS).where(_ITEMS.c.id == bindparam("row")).values(traits=bindparam("new"))


def rebuild_terms(connection: Connection) -> None:
    """This moves rows of `contents`, which can leave copies in the file: the caller must schedule a compaction.

    It also clears the traits that come from an item's vector, until the item is embedded again.
    """
    connection.execute(delete(_WORDS))
    after = 0
    while rows := connection.execute(
        _STORED.where(_ITEMS.c.id > after).order_by(_ITEMS.c.id).limit(_BATCH)
    ).all():
        made = [(row, Content(**{"text": ""} | decode_body(row.data))) for row in rows]
        terms = [{"row": row.content_id, "new": contents.pack_terms(new.terms)} for row, new in made]
        connection.execute(_SET_TERMS, terms)
        connection.execute(_SET_TRAITS, [{"row": row.id, "new": new.traits} for row, new in made])
        if postings := [
            {
                "chat_id": row.chat_id,
                "term": term,
                "item_id": row.id,
                "sole_author": author_hash(row.sole_author),
            }
            for row, new in made
            for term in new.terms
        ]:
            connection.execute(insert(_WORDS), postings)
        after = rows[-1].id
