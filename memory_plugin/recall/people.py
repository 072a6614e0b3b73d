"""The people of a pool, by the words that may stand for them."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from memory_plugin.index.columns import Names
from memory_plugin.language.terms import terms_of
from memory_plugin.model.items import BOT

_SHORT_FORMS = range(3, 6)  # "Mel" for Melanie, "Alex" for Alexander


def named(names: Names, words: list[tuple[int, ...]]) -> dict[int, list[str]]:
    """For each word that is a name, a username or a name cut short: whom it may mean."""
    index_of = {term: index for index, word in enumerate(words) for term in word}
    asked = frozenset(index_of)
    people = defaultdict(list)
    for person, labels in names.items():
        if not asked.isdisjoint(known_as := _terms(labels)) and person != BOT:
            for index in {index_of[term] for term in asked & known_as}:
                people[index].append(person)
    return dict(sorted(people.items()))


def resolve(names: Names, platform_prefix: str, mentions: Iterable[str]) -> list[str]:
    """Person keys for user ids, person keys and @usernames. An unknown username is left out."""
    people = []
    for mention in map(str, mentions):
        if mention.startswith("@"):
            wanted = mention[1:].casefold()
            people += [who for who, (_, username) in names.items() if (username or "").casefold() == wanted]
        else:
            people.append(mention if mention.startswith(platform_prefix) else platform_prefix + mention)
    return list(dict.fromkeys(people))


@lru_cache(maxsize=8192)
def _terms(labels: tuple[str | None, str | None]) -> frozenset[int]:
    name, username = labels
    first = (name or "").partition(" ")[0]
    short = [first[:length] for length in _SHORT_FORMS if length + 2 <= len(first)]
    return frozenset(term for label in (name, username, *short) if label for term in terms_of(label))
