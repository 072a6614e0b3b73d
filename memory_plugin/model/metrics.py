"""OpenTelemetry instruments. They do nothing, and nothing leaves, until the owner installs a meter provider."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from logging import getLogger

from opentelemetry.metrics import get_meter

from memory_plugin.model.errors import describe, stack_of

meter = get_meter("memory_plugin")

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_duration = meter.create_histogram(
    "memory.duration", "s", "Time that a call took", explicit_bucket_boundaries_advisory=_SECONDS
)
faults = meter.create_counter("memory.faults", description="Faults, by the work that they interrupted")
backlog = meter.create_gauge("memory.backlog", description="Items that wait, by stage")
model_calls = meter.create_counter("memory.model.calls", description="Calls to the language model")
model_tokens = meter.create_counter("memory.model.tokens", description="Tokens sent and received")
model_cost = meter.create_counter("memory.model.cost", "USD", "Model spend, by litellm's price list")

KEPT_FAULTS = 20
unsaved_faults = deque[tuple[float, str, str]](maxlen=KEPT_FAULTS)  # time, work and description


@contextmanager
def timed(operation: str) -> Iterator[None]:
    began = time.perf_counter()
    try:
        yield
    finally:
        _duration.record(time.perf_counter() - began, {"operation": operation})


def report_fault(work: str, error: BaseException) -> None:
    """Count and log a fault that must not reach the bot."""
    faults.add(1, {"work": work})
    unsaved_faults.append((time.time(), work, describe(error)))
    getLogger("memory_plugin").error("%s failed: %s%s", work, describe(error), stack_of(error))
