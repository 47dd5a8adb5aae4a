"""gRPC's Python library and curl call the probe server, and the `krpc` command calls that library and etcd.

Usage: quick_peers_test.py PROBE_SERVER KRPC_COMMAND
"""

import gzip
import json
import queue
import random
import re
import socket
import struct
import subprocess
import sys
import tempfile
import unittest
from concurrent import futures

import grpc
from google.protobuf import descriptor_pb2
from peers import COMMAND, HERE, PATIENCE, ROOT, PeerTest, json_lines

ADD = "/krpc.probe.Probe/Add"
ECHO = "/krpc.probe.Probe/Echo"
JSON = ["-H", "Content-Type: application/json"]


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def frame(kind, flags, stream, payload):
    return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload


def literals(*fields):
    """In HPACK, for names and values of under 127 bytes."""
    return b"".join(b"\0" + b"".join(bytes([len(it)]) + it.encode() for it in pair) for pair in fields)


class Served(PeerTest):
    def connect(self):
        options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
        return self.enterContext(grpc.insecure_channel(self.address, options))

    def assert_fails(self, code, words, call):
        with self.assertRaises(grpc.RpcError) as caught:
            call()
        self.assertEqual(caught.exception.code(), code, caught.exception.details())
        self.assertIn(words, caught.exception.details())

    def curl(self, path, *flags, body=None, scheme="http"):
        command = ["curl", "-sS", "--noproxy", "*", "-w", "\n%{http_code}", *flags, f"{scheme}://{self.address}{path}"]
        command += [] if body is None else ["--data-binary", "@-"]
        output = subprocess.run(command, input=body, stdout=subprocess.PIPE, check=True, timeout=PATIENCE).stdout
        text, _, status = output.rpartition(b"\n")
        return int(status), text

    def send(self, request):
        with socket.create_connection(("127.0.0.1", self.port), PATIENCE) as peer:
            peer.sendall(request)
            return peer.makefile("rb").read()


class GrpcClientTest(Served):
    def test_all_four_kinds_of_method(self):
        self.serve()
        channel = self.connect()
        self.assertEqual(channel.unary_unary(ADD)(field(1, 2) + field(2, 3)), field(1, 5))
        large = field(1, random.Random(1).randbytes(1000) * 3000)
        for compression in (None, grpc.Compression.Gzip):
            self.assertTrue(channel.unary_unary(ECHO)(large, compression=compression) == large)
        numbers = [field(1, i) for i in range(1, 1001)]
        self.assertEqual(list(channel.unary_stream("/krpc.probe.Streams/Count")(field(1, 1000))), numbers)
        self.assertEqual(channel.stream_unary("/krpc.probe.Streams/Sum")(iter(numbers)), field(1, 500500))
        requests = queue.Queue()
        mirror = channel.stream_stream("/krpc.probe.Streams/Mirror")(iter(requests.get, None))
        for number in numbers[:5]:
            requests.put(number)
            self.assertEqual(next(mirror), number)
        requests.put(None)
        self.assertEqual(list(mirror), [])

    def test_failures(self):
        self.serve()
        channel, code = self.connect(), grpc.StatusCode
        for expected, words, path, request in [
            (code.UNKNOWN, "50% ☺", "/krpc.probe.Probe/Fail", field(1, "50% ☺".encode())),
            (code.UNIMPLEMENTED, "Nope", "/krpc.probe.Probe/Nope", b""),
            (code.UNIMPLEMENTED, "a.B", "/a.B/C", b""),
            (code.PERMISSION_DENIED, "refused", "/krpc.probe.Probe/Denied", b""),
            (code.INVALID_ARGUMENT, "required", ADD, b""),
            (code.RESOURCE_EXHAUSTED, "limit", ECHO, field(1, bytes(51 << 20))),
        ]:
            call = channel.unary_unary(path)
            self.assert_fails(expected, words, lambda c=call, r=request: c(r, compression=grpc.Compression.Gzip))

    def test_health_and_reflection(self):
        self.serve()
        channel = self.connect()
        check = channel.unary_unary("/grpc.health.v1.Health/Check")
        self.assertEqual(check(field(1, b"krpc.probe.Probe")), field(1, 1))
        self.assert_fails(grpc.StatusCode.NOT_FOUND, "a.B", lambda: check(field(1, b"a.B")))
        watch = channel.unary_stream("/grpc.health.v1.Health/Watch")
        self.assertEqual([next(watch(field(1, name))) for name in (b"", b"a.B")], [field(1, 1), field(1, 3)])
        for version in ("v1", "v1alpha"):
            ask = channel.stream_stream(f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo")
            questions = [field(7, b""), field(4, b"krpc.probe.Streams.Sum"), field(3, b"krpc/http/messages.proto")]
            services, found, hidden = ask(iter(questions))
            self.assertIn(field(1, field(1, b"krpc.probe.Streams")), services)
            # The files of a reply lie in its field 4 as those of a FileDescriptorSet do.
            files = descriptor_pb2.FileDescriptorSet.FromString(found[len(field(2, questions[1])) + 3 :])
            self.assertEqual(files.file[0].service[0].name, "Streams")
            self.assertIn(b"no such name", hidden)

    def test_certificates(self):
        folder = self.make_certificates()
        ca, key, certificate = (folder / name for name in ("ca.pem", "ann.key", "ann.pem"))
        self.serve("--ca", ca, "--cert", folder / "server.pem", "--key", folder / "server.key")
        who = "/krpc.probe.Probe/WhoAmI"
        credentials = grpc.ssl_channel_credentials(ca.read_bytes(), key.read_bytes(), certificate.read_bytes())
        with grpc.secure_channel(self.address, credentials, [("grpc.enable_http_proxy", 0)]) as channel:
            self.assertEqual(channel.unary_unary(who)(b""), field(1, b"ann") + field(2, b"CLIENT_CERT"))
        self.assert_fails(grpc.StatusCode.UNAUTHENTICATED, "certificate", lambda: self.connect().unary_unary(who)(b""))
        for version in ("--http1.1", "--http2"):
            flags = [version, "--cacert", ca, *JSON]
            _, text = self.curl(who, *flags, "--cert", certificate, "--key", key, body=b"{}", scheme="https")
            self.assertEqual(json.loads(text)["user"], "ann")
            self.assertEqual(self.curl(who, *flags, body=b"{}", scheme="https")[0], 401)


class PlainHttpTest(Served):
    def test_json_and_protobuf(self):
        self.serve()
        for version in ("--http1.1", "--http2", "--http2-prior-knowledge"):
            self.assertEqual(self.curl(ADD, version, *JSON, body=b'{"x": 2, "y": 3}'), (200, b'{"sum":5}'))
            self.assertEqual(self.curl("/healthz", version), (200, b"ok\n"))
            large = field(1, bytes(3 << 20))
            self.assertTrue(
                self.curl(ECHO, version, "-H", "Content-Type: application/proto", body=large) == (200, large)
            )
        text = b'{"data":"' + b"abcd" * 50_000 + b'"}'
        for flags, body in [
            ([], b"\xef\xbb\xbf" + text + b"\r\n"),
            (["-H", "Transfer-Encoding: chunked"], text),
            (["-H", "Content-Encoding: gzip"], gzip.compress(text[:9]) + gzip.compress(text[9:])),
        ]:
            self.assertTrue(self.curl(ECHO, *JSON, *flags, body=body) == (200, text), flags)

    def test_refusals(self):
        self.serve()
        good = b'{"x": 2, "y": 3}'
        for status, words, path, flags, body in [
            (400, b'"invalid_argument"', ADD, JSON, b'{"x": 2, "y": 3, "z": 4}'),
            (400, b"bad JSON", ADD, JSON, b'{"x":' + b"[" * 100_000),
            (400, b"backslash", ECHO, JSON, rb'{"data": "\AAAA"}'),
            (400, b"{}", ADD, JSON, b""),
            (429, b"limit", ADD, JSON, b" " * (5 << 20)),
            (429, b"limit", ADD, [*JSON, "-H", "Content-Encoding: gzip"], gzip.compress(b" " * (5 << 20))),
            (501, b"stream", "/krpc.probe.Streams/Count", JSON, b"{}"),
            (500, b"kudu.rpc.ErrorStatusPB", "/krpc.probe.Probe/AppError", JSON, b'{"detail": 1}'),
            (415, b"Content-Type", ADD, [], good),
            (429, b"limit", ADD, ["--http2-prior-knowledge", *JSON], b" " * (9 << 20)),
            (415, b"Content-Type", ADD, ["--http2-prior-knowledge"], bytes(3 << 20)),
            (405, b"POST", ADD, [], None),
            (403, b"web page", ADD, [*JSON, "-H", f"Origin: http://{self.address}"], good),
            (403, b"web page", "/healthz", ["-H", "Sec-Fetch-Site: cross-site"], None),
            (403, b"localhost", ADD, [*JSON, "-H", "Host: rebound.test"], good),
            (403, b"localhost", "/healthz", ["--http2-prior-knowledge", "-H", "Host: rebound.test"], None),
            (404, b'"unimplemented"', "/krpc.probe.Probe/Nope", JSON, good),
            (431, b"", ADD, [*JSON, "-H", "A: " + "a" * 40_000], good),
        ]:
            with self.subTest(status=status, words=words):
                answer = self.curl(path, *flags, body=body)
                self.assertEqual(answer[0], status, answer)
                self.assertIn(words, answer[1])

    def test_requests_on_one_connection_are_answered_in_order(self):
        self.serve()
        head = f"POST {ADD} HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: 13\r\n".encode()
        answers = self.send(head + b'\r\n{"x":1,"y":1}' + head + b'Connection: close\r\n\r\n{"x":2,"y":2}')
        self.assertRegex(answers, rb'(?s)^HTTP/1.1 200 .*{"sum":2}HTTP/1.1 200 .*{"sum":4}$')
        self.assertRegex(self.send(head + b"Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n"), b"^HTTP/1.1 400")


class Http2LimitsTest(Served):
    HEADERS, RESET, SETTINGS, GOAWAY, CONTINUATION = 1, 3, 4, 7, 9
    END_HEADERS = 4
    MIRROR = literals(
        *((":method", "POST"), (":scheme", "http"), (":authority", "x"), (":path", "/krpc.probe.Streams/Mirror")),
        ("content-type", "application/grpc"),
    )

    def first_refusal(self, frames):
        """Gives the type of the first frame that refuses something, or None if the server closes without one."""
        with socket.create_connection(("127.0.0.1", self.port), PATIENCE) as peer, peer.makefile("rb") as answers:
            try:
                peer.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(self.SETTINGS, 0, 0, b"") + b"".join(frames))
                while header := answers.read(9):
                    if header[3] in (self.RESET, self.GOAWAY):
                        return header[3]
                    answers.read(int.from_bytes(header[:3]))
            except ConnectionError:
                pass
        return None

    def test_a_peer_beyond_them_is_refused(self):
        self.serve()
        opens = [frame(self.HEADERS, self.END_HEADERS, stream, self.MIRROR) for stream in range(1, 6000, 2)]
        self.assertEqual(self.first_refusal(opens[:1025]), self.RESET)
        resets = [opening + frame(self.RESET, 0, 2 * i + 1, bytes(4)) for i, opening in enumerate(opens)]
        self.assertIn(self.first_refusal(resets), (self.GOAWAY, None))
        endless = [frame(self.CONTINUATION, 0, 1, literals(("a", "b" * 100)) * 150)] * 40
        self.assertIn(self.first_refusal([frame(self.HEADERS, 0, 1, self.MIRROR), *endless]), (self.GOAWAY, None))
        call = self.connect().unary_unary(ADD)
        self.assert_fails(grpc.StatusCode.INVALID_ARGUMENT, "metadata", lambda: call(b"", metadata=[("a", "b" * 9000)]))
        self.assertEqual(call(field(1, 2) + field(2, 3)), field(1, 5))


class CommandTest(Served):
    def test_it_calls_our_server_by_reflection(self):
        self.serve()
        done = self.krpc("call", f"grpc://{self.address}", "krpc.probe.Probe/Add", '{"x": 2, "y": 3}')
        self.assertEqual(json.loads(done.stdout), {"sum": 5}, done.stderr)

    def test_it_calls_a_server_of_grpc(self):
        def count(request, context):
            yield from (field(1, i + 1) for i in range(request[1]))
            context.abort(grpc.StatusCode.NOT_FOUND, "no more ☺")

        methods = {
            "Count": grpc.unary_stream_rpc_method_handler(count),
            "Mirror": grpc.stream_stream_rpc_method_handler(lambda requests, _: requests),
        }
        handler = grpc.method_handlers_generic_handler("krpc.probe.Streams", methods)
        server = grpc.server(futures.ThreadPoolExecutor(2), [handler], compression=grpc.Compression.Gzip)
        address = f"grpc://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        server.start()
        self.addCleanup(server.stop, None)
        call = ["call", "--proto", "streams.proto", "-I", ROOT / "runtime/cli", address]
        done = self.krpc(*call, "krpc.probe.Streams/Mirror", "-", text='{"value": 7} {"value": 8}')
        self.assertEqual(json_lines(done.stdout), [{"value": "7"}, {"value": "8"}])
        done = self.krpc(*call, "krpc.probe.Streams/Count", '{"last": 3}', code=1)
        self.assertEqual(len(done.stdout.splitlines()), 3)
        self.assertIn("Not found: no more ☺", done.stderr)
        self.assertIn("does not serve reflection", self.krpc("list", address, code=1).stderr)

    def test_no_call_fails_as_a_server_replaces_its_connections(self):
        peers = set()

        def echo(request, context):
            peers.add(context.peer())
            return request

        handler = grpc.method_handlers_generic_handler(
            "krpc.probe.Probe", {"Echo": grpc.unary_unary_rpc_method_handler(echo)}
        )
        server = grpc.server(futures.ThreadPoolExecutor(1), [handler], options=[("grpc.max_connection_age_ms", 50)])
        address = f"grpc://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        server.start()
        self.addCleanup(server.stop, None)
        schema = ["--proto", "probe.proto", "-I", ROOT / "runtime/cli"]
        self.krpc("bench", *schema, address, ECHO, '{"data": "AAAA"}', "--concurrency=32", "--calls=3000")
        self.assertGreater(len(peers), 1)

    def test_it_puts_reads_and_watches_in_etcd(self):
        flags = ["--listen-client-urls=http://127.0.0.1:0", "--advertise-client-urls=http://127.0.0.1:0"]
        flags += ["--listen-peer-urls=http://127.0.0.1:0", "--initial-advertise-peer-urls=http://127.0.0.1:0"]
        flags += ["--initial-cluster=default=http://127.0.0.1:0", "--enable-grpc-gateway=false"]
        folder = self.enterContext(tempfile.TemporaryDirectory())
        etcd = self.enterContext(subprocess.Popen(["etcd", *flags], cwd=folder, stderr=subprocess.PIPE, text=True))
        self.addCleanup(etcd.kill)
        serving = (re.search(r"serving insecure client requests on ([\d.:]+\d)", line) for line in etcd.stderr)
        address = "grpc://" + next(filter(None, serving))[1]
        call = ["call", "--proto", "etcd.proto", "-I", HERE / "schemas", address]

        command = [COMMAND, *call, "etcdserverpb.Watch/Watch", "-"]
        watch = self.enterContext(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        self.addCleanup(watch.kill)
        print('{"create": {"first": "a", "end": "z"}}', file=watch.stdin, flush=True)
        self.assertTrue(json.loads(watch.stdout.readline())["created"])
        pairs = [{"key": "b", "value": "one"}, {"key": "c", "value": "two"}]
        for pair in pairs:
            self.krpc(*call, "etcdserverpb.KV/Put", json.dumps(pair))
            self.assertEqual(json.loads(watch.stdout.readline())["events"], [{"pair": pair}])
        done = self.krpc(*call, "etcdserverpb.KV/Range", '{"first": "a", "end": "z"}')
        self.assertEqual(json.loads(done.stdout), {"pairs": pairs})
        self.assertIn("key is not provided", self.krpc(*call, "etcdserverpb.KV/Put", "{}", code=1).stderr)
        self.assertEqual(self.krpc("health", address).stdout, "SERVING\n")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[3:])
