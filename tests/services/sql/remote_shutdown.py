"""Calls ControlService.RemoteShutdown with the client of tests/interop."""

import krpc_wire as wire
from probe_client import Connection
from support import PATIENCE


def remote_shutdown(daemon):
    names = wire.field(1, b"krpc.control.ControlService") + wire.field(2, b"RemoteShutdown")
    with wire.connect(int(daemon["address"].rpartition(":")[2]), PATIENCE) as stream:
        connection = Connection(stream)
        connection.sendall(wire.frame(wire.field(3, 0) + wire.field(6, names), wire.field(1, PATIENCE * 1000)))
        response = wire.read_response(connection)
    assert not response.is_error, response
