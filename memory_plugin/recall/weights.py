"""How much each signal adds to a score. One point makes an item e times as likely to be the one sought."""

# Printed by `python -m benchmarks.fitting DATA_FOLDER`.
FITTED = {
    "words": 1.5,
    "words_alone": 1.5,
    "all_words": 1.0,
    "phrase": 0.45,
    "words_nearby": 3.0,
    "sitting_words": 1.0,
    "sitting_best_words": 1.0,
    "similarity": 1.0,
    "meaning": 1.3,
    "sitting_meaning": 1.0,
    "named_speaker": 1.7,
    "named_nearby": 2.1,
    "named_in_sitting": 2.3,
    "date": 4.8,
    "tells_when": 2.0,
    "recent": 0.3,
    "latest": 4.0,
    "question": -0.6,
    "answer": 0.75,
    "follows_match": 0.5,
    "opens_sitting": 1.1,
    "length": 0.7,
    "number": 0.9,
}

# No labelled set has these, so they are set by judgement.
CHOSEN = {
    "own": 1.7,  # as much as naming the speaker
    "usefulness": 3.0,
    "bot_reply": -1.5,  # it repeats what someone said, or guesses
    "learnt": 1.5,  # makes up for having no conversation around it
    "superseded": -3.0,
}

WEIGHTS = FITTED | CHOSEN
