"""How much each signal adds to a score. One point makes an item e times as likely to be the one sought."""

# Fitted with `python -m benchmarks.fitting DATA_FOLDER`.
FITTED = {
    "words": 1.83,
    "words_alone": 1.19,
    "overlap": -1.45,
    "phrase": 0.27,
    "words_nearby": 3.65,
    "topic_words_nearby": 0.6,
    "sitting_words": 1.34,
    "similarity": 0.42,
    "meaning": 1.51,
    "next_meaning": 0.19,
    "sitting_meaning": 0.96,
    "named_speaker": 1.17,
    "named_in_text": -0.41,
    "named_nearby": 3.51,
    "named_in_sitting": 1.77,
    "date": 4.0,
    "date_and_tells_when": 1.11,
    "tells_when": 1.87,
    "latest": 4.39,
    "question": -0.48,
    "answer": 0.84,
    "follows_match": 0.75,
    "opens_sitting": 1.4,
    "length": 0.64,
    "number": 0.67,
}

# The labelled sets say little or nothing about these, so they are set by judgement.
CHOSEN = {
    "all_words": 1.0,  # a look-up of a word or two finds its message before any neighbour
    "own": 1.7,  # as much as naming the speaker
    "recent": 0.3,  # enough to put the newer of two like statements first
    "usefulness": 3.0,
    "bot_reply": -1.5,  # it repeats what someone said, or guesses
    "learnt": 1.5,  # makes up for having no conversation around it
    "superseded": -3.0,
}

WEIGHTS = FITTED | CHOSEN
