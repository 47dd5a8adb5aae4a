"""gRPC's interoperability cases, Connect's conformance runner, grpcurl, and pyarrow's Flight server.

Usage: full_peers_test.py PROBE_SERVER KRPC_COMMAND FOLDER_OF_OUR_PEERS FOLDER_OF_THEIRS
"""

import base64
import json
import struct
import sys
import unittest
from pathlib import Path

import pyarrow as pa
from peers import HERE, PeerTest, json_lines
from pyarrow import flight

OURS = Path(sys.argv[3])
THEIRS = Path(sys.argv[4]) / "bin"

# All that the Go client has, but for those that need a cloud account.
CASES = [
    *("empty_unary", "large_unary", "client_streaming", "server_streaming", "ping_pong", "empty_stream"),
    *("timeout_on_sleeping_server", "cancel_after_begin", "cancel_after_first_response", "custom_metadata"),
    *("status_code_and_message", "special_status_message", "unimplemented_method", "unimplemented_service"),
    *("pick_first_unary", "rpc_soak", "channel_soak", "orca_per_rpc", "orca_oob"),
]
REPORTS_LOAD = '--service_config_json={"loadBalancingConfig": [{"test_backend_metrics_load_balancer": {}}]}'


def close_input(server):
    server.stdin.close()


class InteropTest(PeerTest):
    def each_way(self, *server):
        """Starts `server` in clear and then with TLS, and gives the file of the CA, if any."""
        files = self.make_certificates()
        for keys, ca in [((), None), ((files / "server.pem", files / "server.key"), files / "ca.pem")]:
            self.start(*server, *keys, stop=close_input)
            yield ca

    def test_their_client_calls_our_server(self):
        for ca in self.each_way(OURS / "krpc_interop_peer", "serve"):
            for case in CASES:
                flags = ["--server_host=127.0.0.1", f"--server_port={self.port}", f"--test_case={case}"]
                flags += ["--soak_per_iteration_max_acceptable_latency_ms=60000", "--soak_overall_timeout_seconds=60"]
                flags += ["--use_tls", "--use_test_ca", f"--ca_file={ca}"] if ca else []
                flags += [REPORTS_LOAD] if case.startswith("orca") else []
                with self.subTest(case=case, tls=bool(ca)):
                    self.run_program(THEIRS / "client", *flags)

    def test_our_client_calls_their_server(self):
        for ca in self.each_way(THEIRS / "interop_server"):
            target = [f"grpcs://{self.address}", ca] if ca else [f"grpc://{self.address}"]
            self.run_program(OURS / "krpc_interop_peer", "call", *target)

    def test_the_command_reads_their_reflection_and_health(self):
        self.start(THEIRS / "interop_server", stop=close_input)
        address = f"grpc://{self.address}"
        self.assertIn("grpc.testing.TestService", self.krpc("list", address).stdout)
        done = self.krpc("call", address, "grpc.testing.TestService/UnaryCall", '{"responseSize": 3}')
        self.assertEqual(json.loads(done.stdout)["payload"]["body"], "AAAA")
        self.assertEqual(self.krpc("health", address).stdout, "SERVING\n")


class ConformanceTest(PeerTest):
    def check(self, side, *more):
        flags = ["--mode", side, "--conf", HERE / f"conformance/{side}.yaml", *more]
        done = self.run_program(
            THEIRS / "connectconformance", *flags, "--", OURS / f"krpc_conformance_{side}", timeout=400
        )
        self.assertNotIn("could not be run", done.stdout)
        print(f"{side}: {done.stdout[done.stdout.index('Total cases') :]}")

    def test_our_server(self):
        self.check("server", "--known-failing", f"@{HERE}/conformance/server_known_failures.txt")

    def test_our_client(self):
        self.check("client")


class GrpcurlTest(PeerTest):
    def test_it_needs_no_files(self):
        self.serve()

        def grpcurl(*words, request="{}", code=0):
            return self.run_program(THEIRS / "grpcurl", "-plaintext", "-d", request, self.address, *words, code=code)

        self.assertIn("krpc.probe.Streams\n", grpcurl("list").stdout)
        self.assertIn("rpc Mirror ( stream", grpcurl("describe").stdout)
        self.assertEqual(json.loads(grpcurl("krpc.probe.Probe/Add", request='{"x": 2, "y": 3}').stdout), {"sum": 5})
        summed = grpcurl("krpc.probe.Streams/Sum", request='{"value": 2} {"value": 3}')
        self.assertEqual(json.loads(summed.stdout), {"value": "5"})
        self.assertEqual(json.loads(grpcurl("grpc.health.v1.Health/Check").stdout), {"status": "SERVING"})
        self.assertIn("PermissionDenied", grpcurl("krpc.probe.Probe/Denied", code=64 + 7).stderr)


class FlightTest(PeerTest):
    def test_the_command_gets_a_table(self):
        table = pa.table({"n": range(300_000), "text": [f"row {i}" for i in range(300_000)]})

        class Tables(flight.FlightServerBase):
            def do_get(self, context, ticket):
                batches = table.slice(int(ticket.ticket)).to_batches(50_000)
                return flight.GeneratorStream(table.schema, batches)

        server = self.enterContext(Tables("grpc://127.0.0.1:0"))
        call = ["call", "--proto", "flight.proto", "-I", HERE / "schemas", f"grpc://127.0.0.1:{server.port}"]
        done = self.krpc(*call, "arrow.flight.protocol.FlightService/DoGet", '{"ticket": "7"}')
        stream = b""
        for message in json_lines(done.stdout):
            header, body = (base64.b64decode(message.get(part, "")) for part in ("header", "body"))
            header += bytes(-len(header) % 8)
            stream += struct.pack("<ii", -1, len(header)) + header + body
        self.assertTrue(pa.ipc.open_stream(stream).read_all().equals(table.slice(7)))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[5:])
