"""gRPC's Python library and curl call the probe server, and the `krpc` command calls a server of that library.

Usage: other_clients_test.py PROBE_SERVER KRPC_COMMAND
"""

import gzip
import json
import os
import queue
import random
import socket
import struct
import subprocess
import sys
import tempfile
import unittest
from concurrent import futures
from pathlib import Path

import grpc
from google.protobuf import descriptor_pb2

SERVER, COMMAND = sys.argv[1:3]
ROOT = Path(__file__).resolve().parents[3]
PATIENCE = 60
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


def http2_request(path, body):
    fields = [(":method", "POST"), (":scheme", "http"), (":authority", "x"), (":path", path)]
    fields += [("content-type", "application/grpc"), ("grpc-encoding", "gzip"), ("grpc-timeout", "9S"), ("a-bin", "AAE")]
    block = b"".join(b"\0" + b"".join(bytes([len(it)]) + it.encode() for it in pair) for pair in fields)
    return b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0, b"") + frame(1, 4, 1, block) + frame(0, 1, 1, body)


def prefixed(message, is_compressed=False):
    return struct.pack(">BI", is_compressed, len(message)) + message


class Served(unittest.TestCase):
    def serve(self, *flags):
        log = self.enterContext(tempfile.TemporaryFile())
        server = subprocess.Popen([SERVER, "--http", *flags], stdout=subprocess.PIPE, stderr=log)
        self.enterContext(server)

        def stop():
            server.terminate()
            code = server.wait(PATIENCE)
            log.seek(0)
            self.assertEqual(code, 0, log.read()[-8000:].decode(errors="replace"))

        self.addCleanup(stop)
        self.port = int(server.stdout.readline().split()[1])
        self.address = f"127.0.0.1:{self.port}"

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
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for arguments in ("ca /CN=ca", "server /CN=s ca subjectAltName=IP:127.0.0.1", "ann /UID=ann ca"):
            script = ROOT / "tests/make_certificate.sh"
            subprocess.run(["sh", script, *arguments.split()], cwd=folder, check=True, capture_output=True)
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
        for version in ("--http1.1", "--http2-prior-knowledge"):
            self.assertEqual(self.curl(ADD, version, *JSON, body=b'{"x": 2, "y": 3}'), (200, b'{"sum":5}'))
            self.assertEqual(self.curl("/healthz", version), (200, b"ok\n"))
            large = field(1, bytes(3 << 20))
            self.assertTrue(self.curl(ECHO, version, "-H", "Content-Type: application/proto", body=large) == (200, large))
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
            (429, b"limit", ADD, JSON, b" " * (5 << 20)),
            (429, b"limit", ADD, [*JSON, "-H", "Content-Encoding: gzip"], gzip.compress(b" " * (5 << 20))),
            (501, b"stream", "/krpc.probe.Streams/Count", JSON, b"{}"),
            (500, b"kudu.rpc.ErrorStatusPB", "/krpc.probe.Probe/AppError", JSON, b'{"detail": 1}'),
            (415, b"Content-Type", ADD, [], good),
            (405, b"POST", ADD, [], None),
            (403, b"web page", ADD, [*JSON, "-H", f"Origin: http://{self.address}"], good),
            (431, b"", ADD, [*JSON, "-H", "A: " + "a" * 40_000], good),
        ]:
            with self.subTest(status=status, words=words):
                answer = self.curl(path, *flags, body=body)
                self.assertEqual(answer[0], status, answer)
                self.assertIn(words, answer[1])

    def test_requests_on_one_connection_are_answered_in_order(self):
        self.serve()
        head = f"POST {ADD} HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: 13\r\n".encode()
        answers = self.send(head + b'\r\n{"x":1,"y":1}' + head + b'Connection: close\r\n\r\n{"x":2,"y":2}')
        self.assertRegex(answers, rb'(?s)^HTTP/1.1 200 .*{"sum":2}HTTP/1.1 200 .*{"sum":4}$')
        self.assertRegex(self.send(head + b"Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n"), b"^HTTP/1.1 400")

    def test_damaged_requests_leave_it_serving(self):
        self.serve()
        post = f"POST {ADD} HTTP/1.1\r\nContent-Type: application/json\r\nConnect-Timeout-Ms: 900\r\n".encode()
        seeds = [
            post + b'Content-Length: 13\r\n\r\n{"x":1,"y":1}GET /healthz HTTP/1.1\r\n\r\n',
            post + b'Transfer-Encoding: chunked\r\nExpect: 100-continue\r\n\r\nd;a=b\r\n{"x":1,"y":1}\r\n0\r\n\r\n',
            http2_request(ECHO, prefixed(gzip.compress(field(1, b"a" * 99), mtime=0), is_compressed=True)),
            http2_request("/krpc.probe.Streams/Mirror", prefixed(field(1, 1)) * 9) + frame(3, 0, 1, bytes(4)),
            http2_request("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", prefixed(field(7, b"")) * 3),
        ]
        chance = random.Random(1)
        for _ in range(int(os.environ.get("KRPC_DAMAGED_REQUESTS", "1500"))):
            request = bytearray(chance.choice(seeds))
            for _ in range(chance.randrange(3)):
                at = chance.randrange(len(request))
                request[at : at + chance.choice([0, 1, 1, 1, 4])] = chance.randbytes(chance.choice([0, 1, 1, 1]))
            with socket.create_connection(("127.0.0.1", self.port), PATIENCE) as peer:
                try:
                    peer.sendall(request)
                    peer.shutdown(socket.SHUT_WR)
                    peer.makefile("rb").read()
                except OSError as error:  # It may close on what it has not read, but it may not hang.
                    self.assertNotIsInstance(error, TimeoutError, bytes(request))
        self.assertEqual(self.curl("/healthz"), (200, b"ok\n"))


class CommandTest(Served):
    def krpc(self, *arguments, text=""):
        return subprocess.run([COMMAND, *arguments], input=text, capture_output=True, text=True, timeout=PATIENCE)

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
        self.assertEqual([json.loads(line)["value"] for line in done.stdout.splitlines()], ["7", "8"], done.stderr)
        done = self.krpc(*call, "krpc.probe.Streams/Count", '{"last": 3}')
        self.assertEqual(len(done.stdout.splitlines()), 3)
        self.assertIn("Not found: no more ☺", done.stderr)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[3:])
