"""A stand-in for an XMTP gateway and node, on loopback. Native clients run real MLS through it."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Self

import grpc
from xmtp import ClientOptions

from xmtp_memory.testing.ledger import Ledger
from xmtp_memory.testing.wire import at, every, pack

_THREADS = 128  # each open stream holds one
_NODE_ID, _SERVING, _ETHEREUM = 100, 1, 1


class Node:
    """Use it in `with`, and give every client `node.options()`."""

    def __init__(self) -> None:
        self._ledger = Ledger()
        self._changed = threading.Condition()
        self._times_dropped = 0
        self._holds_streams = False
        self._refuses = False
        self._server = grpc.server(ThreadPoolExecutor(_THREADS), handlers=self._services())
        self.url = f"http://127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"

    def __enter__(self) -> Self:
        self._server.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.drop_streams()
        self._server.stop(grace=None).wait()

    def options(self, **others: Any) -> ClientOptions:
        """Options with every address set to this node. The SDK's own defaults are a public network."""
        return ClientOptions(
            env="local",
            api_url=self.url,
            gateway_host=self.url,
            history_sync_url=self.url,
            disable_history_sync=True,
            disable_device_sync=True,
            **others,
        )

    def drop_streams(self) -> None:
        with self._changed:
            self._times_dropped += 1
            self._changed.notify_all()

    @contextmanager
    def slow_streams(self) -> Iterator[None]:
        """Inside the block, streams stay open and deliver nothing."""
        self._holds_streams = True
        try:
            yield
        finally:
            with self._changed:
                self._holds_streams = False
                self._changed.notify_all()

    @contextmanager
    def outage(self) -> Iterator[None]:
        """Inside the block, every new request fails. Open streams go on."""
        self._refuses = True
        try:
            yield
        finally:
            self._refuses = False

    def _services(self) -> list[Any]:
        services = {
            "grpc.health.v1.Health": {"Check": self._unary(lambda _: pack((1, _SERVING)))},
            "xmtp.xmtpv4.payer_api.PayerApi": {
                "GetNodes": self._unary(lambda _: pack((1, pack((1, _NODE_ID), (2, self.url.encode()))))),
                "PublishClientEnvelopes": self._unary(self._publish),
            },
            "xmtp.xmtpv4.message_api.ReplicationApi": {
                "GetInboxIds": self._unary(self._inbox_ids),
                "GetNewestEnvelope": self._unary(self._newest),
                "QueryEnvelopes": self._unary(self._query),
                "SubscribeEnvelopes": grpc.unary_stream_rpc_method_handler(self._subscribe),
            },
        }
        return [grpc.method_handlers_generic_handler(name, methods) for name, methods in services.items()]

    def _unary(self, answer: Callable[[bytes], bytes]) -> Any:
        def handle(request: bytes, call: grpc.ServicerContext) -> bytes:
            self._refuse_in_outage(call)
            with self._changed:
                return answer(request)

        return grpc.unary_unary_rpc_method_handler(handle)

    def _refuse_in_outage(self, call: grpc.ServicerContext) -> None:
        if self._refuses:
            call.abort(grpc.StatusCode.UNAVAILABLE, "The stand-in node is having an outage.")

    def _publish(self, request: bytes) -> bytes:
        for envelope in every(request, 1):
            self._ledger.append(envelope)
        self._changed.notify_all()
        return b""

    def _inbox_ids(self, request: bytes) -> bytes:
        def describe(address: bytes) -> bytes:
            inbox_id = self._ledger.inbox_by_address.get(address.lower())
            return pack((1, address), (3, _ETHEREUM)) + (pack((2, inbox_id)) if inbox_id else b"")

        return _repeated([describe(at(asked, 1)) for asked in every(request, 1)])

    def _newest(self, request: bytes) -> bytes:
        found = map(self._ledger.newest, every(request, 1))
        return _repeated([pack((1, envelope)) if envelope else b"" for envelope in found])

    def _query(self, request: bytes) -> bytes:
        return _repeated(self._ledger.matching(at(request, 1))[: at(request, 2, default=None)])

    def _subscribe(self, request: bytes, call: grpc.ServicerContext) -> Iterator[bytes]:
        self._refuse_in_outage(call)
        query, delivered, times_dropped = at(request, 1), 0, self._times_dropped
        call.add_callback(self._wake_streams)
        call.send_initial_metadata(())  # a client waits for the headers

        def is_over() -> bool:
            return times_dropped != self._times_dropped or not call.is_active()

        def has_news() -> bool:
            return self._ledger.length > delivered and not self._holds_streams

        while True:
            with self._changed:
                self._changed.wait_for(lambda: is_over() or has_news())
                if is_over():
                    return
                envelopes, delivered = self._ledger.matching(query, after=delivered), self._ledger.length
            if envelopes:
                yield _repeated(envelopes)

    def _wake_streams(self) -> None:
        with self._changed:
            self._changed.notify_all()


def _repeated(values: list[bytes]) -> bytes:
    return pack(*((1, value) for value in values))
