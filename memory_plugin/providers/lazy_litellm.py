"""litellm, imported only when a model is used: the import takes seconds and 250 MB."""

import logging
import os
from functools import cache
from typing import Any

from dotenv import dotenv_values

# What providers' variables start with, where that is not the provider's name in litellm.
_OTHER_PREFIXES = ("AWS_", "GOOGLE_", "HF_", "VERTEXAI_")


def load() -> Any:
    """The litellm module, with providers' keys from `.env` in reach. Blocks: call it in a thread."""
    litellm = _imported()
    providers = (f"{provider.value.partition('_')[0].upper()}_" for provider in litellm.LlmProviders)
    prefixes = (*providers, *_OTHER_PREFIXES)
    # litellm reads keys only from the environment. The rest of the file is none of its business.
    for name, value in dotenv_values(".env", encoding="utf-8-sig").items():
        name = name.upper()
        is_providers = name.startswith(prefixes) or name.endswith("_API_KEY")
        if value and is_providers and not name.startswith("MEMORY_") and not os.environ.get(name):
            os.environ[name] = value
    return litellm


@cache
def _imported() -> Any:
    # Or it fetches price lists, header tables and tokenizers from the internet.
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")  # or it copies all of `.env` into the environment
    import litellm

    litellm.telemetry = False
    litellm.suppress_debug_info = True
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)  # its records quote prompts and replies
    return litellm
