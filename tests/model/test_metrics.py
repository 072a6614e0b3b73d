"""What leaves the process: metrics once the owner asks for them, and nothing else."""

import json

from tests.support.scenes import run_script
from tests.support.stores import embedded_only


@embedded_only
async def test_latency_backlog_faults_and_spend_reach_the_owners_provider(embedded):
    output = await run_script(
        embedded,
        """
        from opentelemetry.metrics import set_meter_provider
        from opentelemetry.sdk.metrics import MeterProvider
        from opentelemetry.sdk.metrics.export import InMemoryMetricReader
        from tests.support.model_server import ModelServer
        set_meter_provider(MeterProvider([reader := InMemoryMetricReader()]))
        async with ModelServer() as model:
            async with Memory(Settings(**model.settings | {"llm_model": "openai/gpt-4o-mini"})) as memory:
                await memory.record(ann, "I audit Solidity")
                await memory.context(ann, "Solidity")
                await context_or_empty(memory, ann, "a" * 2_000_000)
                await memory.learn()
        print(reader.get_metrics_data().to_json())
        """,
    )
    (resource,) = json.loads(output)["resource_metrics"]
    points = {each["name"]: each["data"]["data_points"] for each in resource["scope_metrics"][0]["metrics"]}
    assert {each["attributes"]["operation"] for each in points["memory.duration"]} == {"record", "context"}
    assert {each["attributes"]["stage"] for each in points["memory.backlog"]} >= {"embedding", "learning"}
    for name in ("faults", "model.calls", "model.tokens", "model.cost"):
        assert points[f"memory.{name}"][0]["value"] > 0
    assert "Solidity" not in output


NETWORK_WATCH = """
import sys
log = open({log!r}, "a", buffering=1)
print("watching", file=log)
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and print(event, file=log))
"""


@embedded_only
async def test_python_reaches_no_network_for_the_embedder_or_chroma(outgrown, tmp_path):
    log = tmp_path / "network.log"
    (tmp_path / "sitecustomize.py").write_text(NETWORK_WATCH.format(log=str(log)))
    await run_script(
        outgrown,
        """
        import sitecustomize
        async with Memory() as memory:
            await memory.flush()
            await memory.context(ann, "who owns a dog?")
            await memory.forget(ann)
        """,
    )
    assert log.read_text().split() == ["watching"] * 2  # the script, and Chroma's process
