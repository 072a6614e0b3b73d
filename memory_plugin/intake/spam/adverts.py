"""Tells an advert by its meaning, in any language that the embedder reads."""

import numpy as np

from memory_plugin.providers.embeddings import Embeddings
from memory_plugin.providers.vectors import Vector

THRESHOLD = 0.2  # of a message's cosine to `direction`

_ADVERTS = (
    "Earn good money from home in your spare time, message me for details",
    "We are hiring for easy remote work with daily pay, no experience needed",
    "Join our channel for trading signals with guaranteed profit",
    "Huge discount today only, order now while stocks last",
    "Claim your free bonus and win big prizes at our casino",
    "Looking for partners in a new project with passive income, write to me privately",
    "Hot photos and dating, see the link in my profile",
    "Selling followers, accounts and documents at the best price",
)
_ORDINARY = (
    "My laptop stopped working after the update and I cannot fix it",
    "Can somebody help me with this error, I have tried everything",
    "The meeting has moved to Thursday evening at the library",
    "I paid the invoice this morning and sent you the receipt",
    "Try restarting it and paste the log here",
    "I think that film was better than the book",
    "I am looking for my keys, I may have left them at the club",
    "Please remember to bring your own lunch tomorrow",
)


async def direction(embeddings: Embeddings) -> Vector:
    """The unit vector from ordinary messages towards adverts."""
    examples = await embeddings.embed_examples([*_ADVERTS, *_ORDINARY])
    difference = examples[: len(_ADVERTS)].mean(axis=0) - examples[len(_ADVERTS) :].mean(axis=0)
    unit: Vector = difference / (np.linalg.norm(difference) or 1)
    return unit
