"""litellm, imported only when a model is used: the import takes seconds and 250 MB."""

import logging
import os
from functools import cache
from typing import Any


@cache
def load() -> Any:
    """The litellm module, with its own network traffic and chatter off. Blocks: call it in a thread."""
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")  # or the import fetches a price list
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")  # or it copies `.env` into the environment
    import litellm

    litellm.telemetry = False
    litellm.suppress_debug_info = True
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)  # its records quote prompts and replies
    return litellm
