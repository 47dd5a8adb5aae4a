"""A client for the probe server that owes nothing to the runtime. Its TLS is Python's."""

from __future__ import annotations

import contextlib
import socket
import ssl
from typing import Any

import krpc_wire as wire

TLS = 2
TLS_AUTHENTICATION_ONLY = 3
SASL = 1
CERTIFICATE = 3


class RefusedError(Exception):
    """The server refused the connection or a call, and said why."""


def call(call_id: int, method: bytes, body: bytes = b"") -> bytes:
    names = wire.field(1, b"krpc.probe.Probe") + wire.field(2, method)
    return wire.frame(wire.field(3, call_id) + wire.field(6, names), body)


def trusting_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


class Connection:
    """Negotiates on `stream`, and then reads and writes as a socket does. A `context` offers TLS."""

    def __init__(
        self,
        stream: socket.socket,
        context: ssl.SSLContext | None = None,
        *,
        allow_clear: bool = False,
        authentication: int = SASL,
        user: bytes = b"alice",
    ) -> None:
        self.stream = stream
        self.tls: ssl.SSLObject | None = None
        self._cipher: ssl.SSLObject | None = None
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()

        offered = {1} | ({TLS} if context else set()) | ({TLS_AUTHENTICATION_ONLY} if allow_clear else set())
        stream.sendall(wire.CONNECTION_HEADER)
        features = b"".join(wire.field(1, feature) for feature in offered)
        self._send_step(1, features + wire.field(7, wire.field(authentication, b"")))
        agreed = offered & set(self._read_message()[1])
        if context and TLS in agreed:
            self.tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname="localhost")
            self._shake_hands(self.tls)
            self._cipher = None if TLS_AUTHENTICATION_ONLY in agreed else self.tls
        if authentication == SASL:
            self._send_step(2, wire.field(3, b"\0" + user + b"\0") + wire.field(4, wire.field(2, b"PLAIN")))
            self._read_message()
        self.sendall(wire.frame(wire.field(3, wire.CONTEXT_ID), b""))

    @property
    def encrypted(self) -> bool:
        return self._cipher is not None

    def sendall(self, data: bytes) -> None:
        if self._cipher:
            self._cipher.write(data)
            data = self._outgoing.read()
        self.stream.sendall(data)

    def recv(self, size: int) -> bytes:
        if not self._cipher:
            return self.stream.recv(size)
        while True:
            with contextlib.suppress(ssl.SSLWantReadError):
                return self._cipher.read(size)
            if not (ciphertext := self.stream.recv(1 << 16)):
                return b""
            self._incoming.write(ciphertext)

    def ask(self, method: bytes, body: bytes = b"") -> dict[int, list[Any]]:
        self.sendall(call(0, method, body))
        return self._read_message()

    def _shake_hands(self, tls: ssl.SSLObject) -> None:
        while True:
            try:
                tls.do_handshake()
                break
            except ssl.SSLWantReadError:
                self._send_step(5, wire.field(5, self._outgoing.read()))
                self._incoming.write(self._read_message()[5][0])
        if last_flight := self._outgoing.read():
            self._send_step(5, wire.field(5, last_flight))

    def _send_step(self, step: int, fields: bytes) -> None:
        self.sendall(wire.frame(wire.field(3, wire.NEGOTIATION_ID), wire.field(2, step) + fields))

    def _read_message(self) -> dict[int, list[Any]]:
        response = wire.read_response(self)
        fields = wire.fields(response.message)
        if response.is_error:
            raise RefusedError(fields[1][0].decode())
        return fields
