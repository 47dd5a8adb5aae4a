"""Checks `krpc` against krpc-probe-server. The arguments are their paths, and those of krpc_box_server and protoc."""

import base64
import json
import re
import select
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import krpc_wire as wire

KRPC, SERVER, BOX_SERVER, PROTOC = (sys.argv.pop(1) for _ in range(4))
ROOT = Path(__file__).resolve().parents[3]
PROBE = "krpc.probe.Probe"
ADD = f"{PROBE}/Add"
PATIENCE = 60


class CommandTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.address = self.serve()

    def serve(self, *flags):
        return f"127.0.0.1:{self.enterContext(wire.probe_server([SERVER, *flags]))[1]}"

    def dead_address(self):
        bound = self.enterContext(socket.socket())
        bound.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{bound.getsockname()[1]}"

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def krpc(self, *arguments, status=0, stdin=""):
        command = [KRPC, *map(str, arguments)]
        result = subprocess.run(command, input=stdin, capture_output=True, text=True, cwd=self.folder, timeout=PATIENCE)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result

    def call(self, method, *arguments, **options):
        return json.loads(self.krpc("call", self.address, f"{PROBE}/{method}", *arguments, **options).stdout)


class Lists(CommandTest):
    def test_the_first_server_that_works_is_used(self):
        servers = f"{self.dead_address()},{self.address}"
        self.assertEqual(json.loads(self.krpc("call", servers, ADD, '{"x": 2, "y": 3}').stdout), {"sum": 5})
        dead = f"{self.dead_address()},{self.dead_address()}"
        self.assertIn("none of 2 addresses", self.krpc("health", dead, status=1).stderr)
        self.assertIn("it has no port", self.krpc("health", f"localhost,{self.address}", status=2).stderr)

    def test_bench_spreads_its_calls_if_asked(self):
        servers = [self.address, self.serve()]
        # A server that takes a quarter of a second to connect is passed over, and may miss a whole run.
        for runs in range(1, 4):
            self.krpc("bench", ",".join(servers), f"{PROBE}/Once", "-n200", "-c1", "--balancing=round_robin")
            counts = [json.loads(self.krpc("call", it, f"{PROBE}/Once").stdout)["counter"] - runs for it in servers]
            self.assertEqual(sum(counts), 200 * runs)
            if min(counts) > 1:
                break
        self.assertGreater(min(counts), 1)
        self.assertIn("least_loaded", self.krpc("bench", self.address, ADD, "--balancing=x", status=2).stderr)


class Schemas(CommandTest):
    def test_list(self):
        services = self.krpc("list", self.address).stdout.split()
        self.assertEqual(
            services, ["krpc.health.HealthService", PROBE, "krpc.probe.Streams", "krpc.reflection.ReflectionService"]
        )
        self.assertEqual(self.krpc("list", self.address, PROBE).stdout.split()[:2], [ADD, f"{PROBE}/Echo"])

    def test_describe(self):
        for names, words in [
            ([], "service HealthService {"),
            ([PROBE], "rpc Once("),
            ([ADD], "required int32 sum = 1;"),
            ([f"{PROBE}.Add"], "required int32 y = 2;"),
            ([".krpc.probe.EchoRequest"], "required bytes data = 1;"),
            (["kudu.rpc.ErrorStatusPB.RpcErrorCodePB"], "ERROR_APPLICATION = 1;"),
        ]:
            self.assertIn(words, self.krpc("describe", self.address, *names).stdout)

    def test_files_need_no_server_and_keep_their_comments(self):
        proto = f"--proto={ROOT}/runtime/cli/probe.proto"
        self.assertEqual(self.krpc("list", proto).stdout, f"{PROBE}\n")
        self.assertIn("// Holds a service thread", self.krpc("describe", proto, PROBE).stdout)
        self.assertIn(ADD, self.krpc("list", self.dead_address(), PROBE, proto).stdout)

    def test_imports_come_from_the_folders_or_are_built_in(self):
        self.write("root/types/t.proto", 'syntax = "proto3"; message T { int32 x = 1; int32 y = 2; }')
        imports = ["types/t.proto", "kudu/util/pb_util.proto", "google/protobuf/wrappers.proto"]
        head = '\ufeffsyntax = "proto3";\r\npackage krpc.probe;' + "".join(f'import "{name}";' for name in imports)
        self.write("root/api/a.proto", head + "service Probe { rpc Add(T) returns (google.protobuf.Int32Value); }")
        for name in "root/api/a.proto", "api/a.proto":
            self.assertEqual(self.call("Add", "--proto", name, "-I", "root/", '{"x": 1, "y": 2}'), 3)
        error = self.krpc("list", "--proto=root/api/a.proto", status=2).stderr
        self.assertRegex(error, "types/t.proto: .* -I")

    def test_a_schema_that_is_not_the_servers(self):
        self.write(
            "old.proto",
            """syntax = "proto2"; package krpc.probe; enum Color { RED = 0; GREEN = 1; }
            message In { optional int32 x = 1; optional int32 y = 2; map<string, In> more = 3; repeated Color c = 4; }
            message Less {} message Other { required string name = 5; }
            service Probe { rpc Add(In) returns (Less); rpc WhoAmI(In) returns (Other); rpc Gone(In) returns (In);
                            rpc Watch(In) returns (stream In); }""",
        )
        for method, request, status, words in [
            ("Add", '{"x": 1, "y": 2}', 0, "fields that the schema lacks"),
            ("Add", '{"more": {"k": {"c": ["GREN"]}}}', 2, "did you mean GREEN?"),
            ("Add", "{}", 1, "lacks required fields"),
            ("WhoAmI", "{}", 1, "the method ran, but its response is not a krpc.probe.Other"),
            ("Gone", "{}", 1, "Gone"),
            ("Watch", "{}", 1, "Watch"),
        ]:
            result = self.krpc("call", self.address, f"{PROBE}/{method}", request, "--proto=old.proto", status=status)
            self.assertIn(words, result.stderr)


class SeveralFiles(CommandTest):
    def schema(self, name, text):
        self.write(name, f'syntax = "proto3"; {text}')

    def listed(self, *arguments):
        return self.krpc("list", *arguments).stdout.split()

    def test_files_of_one_name_are_kept_apart_with_their_imports(self):
        for part in "users", "bills":
            self.schema(f"{part}/types.proto", f"package {part}; message Query {{}}")
            self.schema(f"{part}/vendored.proto", "message Shared {}")
            imports = 'import "types.proto"; import "vendored.proto";'
            self.schema(
                f"{part}/service.proto", f"package {part}; {imports} service Api {{ rpc Get(Query) returns (Shared); }}"
            )
        both = "--proto=users/service.proto", "--proto=bills/service.proto"
        self.assertEqual(self.listed(*both), ["bills.Api", "users.Api"])
        for part in "a", "b":
            self.schema(f"{part}/service.proto", f"package {part}; service Api {{}}")
        self.assertEqual(
            self.listed("-Ia", "-Ib", "--proto=a/service.proto", "--proto=b/service.proto"), ["a.Api", "b.Api"]
        )

    def test_a_file_is_defined_once_by_whatever_names_it_is_reached(self):
        self.schema("root/shop/unit.proto", "package shop; message Unit {}")
        cart = 'package shop; import "shop/unit.proto"; service Carts { rpc Add(Unit) returns (Unit); }'
        self.schema("root/shop/cart.proto", cart)
        (self.folder / "shop").symlink_to("root/shop")
        for line in [
            "shop/cart.proto shop/unit.proto",
            "shop/unit.proto ./shop/cart.proto shop/cart.proto",
            f"root/shop/cart.proto {self.folder}/root/shop/unit.proto",
        ]:
            self.assertEqual(self.listed(*(f"--proto={name}" for name in line.split())), ["shop.Carts"])
        (self.folder / "shop").unlink()
        self.assertEqual(self.listed("--proto=root/shop/cart.proto", "--proto=root/shop/unit.proto"), ["shop.Carts"])

    def test_descriptor_sets(self):
        def compile_set(name, *arguments):
            subprocess.run([PROTOC, "-o", name, *arguments], cwd=self.folder, capture_output=True, check=True)

        probe = f"-I{ROOT}/runtime/cli", f"-I{ROOT}/runtime/kudu_compat/proto", "probe.proto"
        compile_set("whole.binpb", "--include_imports", "--include_source_info", *probe)
        compile_set("bare.binpb", *probe)
        for sets in ["whole"], ["bare"], ["whole", "bare"]:
            flags = [f"--protoset={name}.binpb" for name in sets]
            self.assertEqual(self.listed(*flags), [PROBE])
            self.assertEqual(self.call("Add", '{"x": 2, "y": 3}', *flags), {"sum": 5})
        self.assertIn("// Holds a service thread", self.krpc("describe", "--protoset=whole.binpb", PROBE).stdout)
        self.schema("more.proto", 'import "probe.proto"; service More {}')
        self.assertEqual(self.listed("--protoset=whole.binpb", "--proto=more.proto"), ["More", PROBE])

        self.schema("probe.proto", "")
        compile_set("other.binpb", "probe.proto")
        compile_set("lacking.binpb", "more.proto")
        (self.folder / "probe.proto").unlink()
        self.write("empty", "")
        for line, words in [
            ("--protoset=lacking.binpb", "probe.proto: File not found; make the descriptor set with"),
            ("--protoset=bare.binpb --protoset=other.binpb", "other.binpb has a probe.proto that differs"),
            ("--protoset=more.proto", "more.proto is not a descriptor set"),
            ("--protoset=empty", "empty is not a descriptor set"),
            ("--protoset=absent", "absent: No such file"),
            ("--proto=whole.binpb", "give it with --protoset"),
        ]:
            self.assertIn(words, self.krpc("list", *line.split(), status=2).stderr)


class BoxTest(CommandTest):
    def serve(self):
        return f"127.0.0.1:{self.enterContext(wire.probe_server([BOX_SERVER]))[1]}"

    def box(self, method, *arguments, **options):
        return self.krpc("call", self.address, f"store.Boxes/{method}", *arguments, **options)


class AroundACall(BoxTest):
    REFUSED = ("--metadata=refuse=", f"--proto={ROOT}/tests/runtime/tools/box.proto")

    def test_the_metadata_of_an_answer_is_printed_on_request(self):
        for method in "Echo", "Unpack":
            self.assertEqual(self.box(method, "--metadata=id=7").stderr, "")
            self.assertEqual(self.box(method, "--metadata=id=7\x1b", "--emit_metadata").stderr.lower(), "id=7\\x1b\n")
            self.assertIn("refuse=\n", self.box(method, *self.REFUSED, "--emit_metadata", status=1).stderr)

    def test_each_call_gets_all_its_attempts(self):
        flags = *self.REFUSED, "-n150", "-c150", "--attempts=3"
        self.assertRegex(self.krpc("bench", self.address, "store.Boxes/Echo", *flags, status=1).stdout, "attempt 3")


class OpenMessages(BoxTest):
    """Any fields, extensions and groups."""

    def packed(self, name, **fields):
        return {"@type": f"type.googleapis.com/{name}", **fields}

    def test_each_goes_there_and_back_as_json(self):
        toy = self.packed("store.Toy", size=1, battery={"volts": 9})
        crate = self.packed("store.Crate", items=[toy, self.packed("google.protobuf.Duration", value="3s")])
        box = {"label": [{"text": "up"}, {"text": "dry"}], "[store.weights]": [1, 2], "[store.care]": "FRAGILE"}
        box |= {"item": crate, "[store.inner]": {"label": [{}], "item": toy}}
        files = [f"--proto={Path(__file__).parent}/{name}.proto" for name in ["box", "crate", "sticker", "toy"]]
        for flags in [], files:
            result = self.box("Echo", json.dumps(box), *flags)
            self.assertEqual((json.loads(result.stdout), result.stderr), (box, ""))

    def test_types_that_only_the_response_names_are_asked_for(self):
        crate = self.packed("store.Crate", items=[self.packed("store.Toy", size=7)])
        self.assertEqual(json.loads(self.box("Surprise").stdout), {"item": crate, "[store.care]": "FRAGILE"})
        self.assertIn("size: 7", self.box("Surprise", "--format=text").stdout)
        text = "item { [type.googleapis.com/store.Toy] { Battery { volts: 9 } } }"
        self.assertEqual(self.box("Echo", text, "--format=text").stdout.split(), text.split())

    def test_what_cannot_be_shown_is_named(self):
        unknown = json.dumps({"item": self.packed("store.Ghost")})
        self.assertIn('"store.Ghost", which the server does not describe', self.box("Echo", unknown, status=2).stderr)
        self.assertIn('no field "[store.cure]"', self.box("Echo", '{"[store.cure]": 1}', status=2).stderr)
        error = self.box("Surprise", f"--proto={Path(__file__).parent}/box.proto", status=1).stderr
        self.assertRegex(error, r'(?s)the method ran, and gave.*type_url.*"store.Crate", which the schema lacks')

    def test_a_servers_bytes_in_an_any_are_not_trusted(self):
        self.write(
            "raw.proto",
            """syntax = "proto2"; package store; import "google/protobuf/any.proto";
            message Raw { optional bytes item = 1; } message Box { optional google.protobuf.Any item = 1; }
            service Boxes { rpc Echo(Raw) returns (Box); }""",
        )

        def echo(content, *flags, **options):
            request = json.dumps({"item": base64.b64encode(content).decode()})
            return self.box("Echo", "-", "--proto=raw.proto", *flags, stdin=request, **options)

        def pack(box):
            return wire.field(1, b"type.googleapis.com/store.Box") + wire.field(2, box)

        self.assertIn("fields that the schema lacks", echo(pack(wire.field(9, 1))).stderr)
        deep = pack(b"")
        for _ in range(2000):
            deep = pack(wire.field(1, deep))
        self.assertIn("nested too deeply", echo(deep, status=1).stderr)


class BlankRequests(CommandTest):
    SCHEMA = """syntax = "proto3"; package krpc.probe;
        import "google/protobuf/any.proto"; import "google/protobuf/struct.proto";
        import "google/protobuf/timestamp.proto"; import "old.proto";
        enum Color { RED = 0; GREEN = 1; }
        message Part { int64 id = 1; Order order = 2; map<string, Part> spares = 3; }
        message Order { string name = 3; repeated Color colors = 4; map<int32, Part> parts = 5; Old old = 6;
                        oneof pay { Order earlier = 7; bool cash = 8; string card = 9; } optional bytes note = 10;
                        google.protobuf.Timestamp at = 11; google.protobuf.Any any = 12;
                        google.protobuf.Value value = 13; int32 gone = 14 [deprecated = true]; }
        service Probe { rpc WhoAmI(Order) returns (Order); rpc Once(Wide0) returns (Order); }"""
    OLD = """syntax = "proto2"; message Old { required int32 size = 1 [default = 5];
        optional string s = 2 [default = "é\\""];
        repeated group Tag = 3 { repeated double weights = 4; } }"""

    def setUp(self):
        super().setUp()
        wide = "".join(f"message Wide{i} {{ Wide{i + 1} a = 3; Wide{i + 1} b = 4; }}" for i in range(60))
        self.write("new.proto", self.SCHEMA + wide + "message Wide60 {}")
        self.write("old.proto", self.OLD)

    def blank(self, name, *flags):
        return self.krpc("describe", name, "--request", "--proto=new.proto", *flags).stdout

    def test_each_field_is_shown(self):
        expected = {
            "name": "",
            "colors": ["RED"],
            "parts": {"0": {"id": "0", "spares": {}}},
            "old": {"size": 5, "s": 'é"', "tag": [{"weights": [0]}]},
            "cash": False,
            "note": "",
            "at": "1970-01-01T00:00:00Z",
            "any": {},
            "value": None,
        }
        blank = json.loads(self.blank(f"{PROBE}/WhoAmI"))
        self.assertEqual({key: value for key, value in blank.items() if key != "gone"}, expected)
        self.assertIn('name: ""\ncolors: RED\nparts {\n  key: 0\n', self.blank("krpc.probe.Order", "--format=text"))

    def test_a_method_may_have_a_leading_dot_or_slash(self):
        for flags in ["--proto=new.proto"], ["--proto=new.proto", "--request"]:
            expected = self.krpc("describe", f"{PROBE}/WhoAmI", *flags).stdout
            for name in f".{PROBE}.WhoAmI", f"/{PROBE}/WhoAmI":
                self.assertEqual(self.krpc("describe", name, *flags).stdout, expected)

    def test_it_can_be_sent_as_it_is_however_large_the_schema(self):
        for method in "WhoAmI", "Once":
            for form in "--format=json", "--format=text":
                blank = self.blank(f"{PROBE}/{method}", form)
                self.assertLess(len(blank), 20_000)
                self.krpc("call", self.address, f"{PROBE}/{method}", "-", "--proto=new.proto", form, stdin=blank)


class Manual(CommandTest):
    def test_the_commands_of_the_manual(self):
        lines = re.search(r"```sh\n(.*?)```", (ROOT / "docs/rpc/cli.md").read_text(), re.DOTALL)[1].splitlines()
        self.assertGreater(len(lines), 4)
        for line in lines:
            self.assertTrue(
                self.krpc(*shlex.split(line.replace("localhost:7000", self.address), comments=True)[1:]).stdout
            )


class Calls(CommandTest):
    def test_each_source_of_a_request(self):
        request = '{"x": 2,\r\n "y": 3}\r\n'
        self.write("plain.json", request)
        self.write("marked.json", "\ufeff" + request)
        for argument in request, "@plain.json", "@marked.json", "-":
            self.assertEqual(self.call("Add", argument, stdin=request), {"sum": 5})

    def test_text_format(self):
        self.assertEqual(self.krpc("call", self.address, ADD, "x: 2 y: -3", "--format=text").stdout, "sum: -1\n")

    def test_defaults_are_printed_on_request(self):
        check = "call", self.address, "krpc.health.HealthService/Check"
        self.assertEqual(json.loads(self.krpc(*check).stdout), {"serving": True})
        self.assertEqual(json.loads(self.krpc(*check, "--emit_defaults").stdout), {"serving": True, "reason": ""})

    def test_sidecars(self):
        self.write("big", bytes(range(256)) * 5000)
        self.write("empty", b"")
        sent = "--sidecar", "big", "--sidecar", "empty", "--sidecar", "-", '{"indexes": [0, 1, 2]}'
        self.call("Sidecars", *sent, "--sidecars_out=new/dir", stdin="piped")
        saved = [path.read_bytes() for path in sorted(self.folder.glob("new/dir/*"))]
        self.assertEqual(saved, [b"piped", b"", bytes(range(256)) * 5000])
        self.assertIn("--sidecars_out", self.krpc("call", self.address, f"{PROBE}/Sidecars", *sent).stderr)

    def test_failures(self):
        for arguments, words in [
            (["Fail", '{"message": "red \\u001b[31m"}'], "red \\x1B[31m"),
            (["AppError", '{"detail": 7}'], '"detail": 7'),
            (["Denied"], "Not authorized"),
            (["Sleep", '{"millis": 60000}', "--timeout=2s"], "may have run"),
            (["WhoAmI", "--require_feature=2"], "feature"),
        ]:
            result = self.krpc("call", self.address, f"{PROBE}/{arguments[0]}", *arguments[1:], status=1)
            self.assertEqual(result.stdout, "")
            self.assertIn(words.lower(), result.stderr.lower())
        dead = self.dead_address()
        self.assertRegex(self.krpc("list", dead, status=1).stderr, f"{dead}.*refused")

    def test_mistakes_are_named_and_call_nothing(self):
        self.write("wide.json", "{}".encode("utf-16"))
        self.write("broken.proto", 'syntax = "proto3";\nmessage {')
        once = f"call {self.address} {PROBE}/Once"
        for line, words in [
            ("lsit", "did you mean list?"),
            ("list", "ADDRESS is required"),
            ("list localhost", "localhost"),
            (f"call {self.address}", "METHOD is required"),
            (f"list {self.address} Probe", f"did you mean {PROBE}?"),
            (f"describe {self.address} AddRequst", "did you mean krpc.probe.AddRequest?"),
            (f"call {self.address} {PROBE}/Ad", "Add"),
            (f"call {self.address} {PROBE}/Ecoh", "did you mean Echo?"),
            (f"call {self.address} krpc.prob.Probe/Add", f"did you mean {ADD}?"),
            (f"call {self.address} add", f"did you mean {ADD}?"),
            (f"call {self.address} shop.Carts/Checkout", "the services are krpc.health"),
            (f"call {self.address} {ADD} '{{\"x\": 1}}'", "y"),
            (f"{once} '{{\"sleep_milis\": 1}}'", "did you mean sleep_millis?"),
            (f"{once} --format=text 'fial: true'", "did you mean fail?"),
            (f'{once} \'{{"sleep_millis": "soon"}}\'', "soon"),
            (f"{once} '{{\"fail\": '", "not JSON"),
            (f"{once} '{{\"f\\ail\": true}}'", "write a backslash twice"),
            (f"{once} {{ }}", "one argument too many"),
            (f"{once} @absent.json", "absent.json: No such file"),
            (f"{once} @wide.json", "UTF-16"),
            (f"{once} - --sidecar -", "standard input"),
            (f"{once} --sidecar=wide.json --sidecars_out=wide.json/x", "--sidecars_out"),
            (f"{once} --timout=1s", "did you mean --timeout?"),
            (f"{once} --timeout=500", "500ms"),
            (f'call {self.address} {PROBE}/Echo \'{{"data": "a b!"}}\'', "ase64"),
            (f"{once} --encryption=requierd", "did you mean required?"),
            (f"{once} --metadata=key", "KEY=VALUE"),
            (f"{once} --ca=absent.pem", "absent.pem"),
            (f"{once} --proto=absent.proto", "absent.proto"),
            (f"{once} --proto=broken.proto", "broken.proto:2:9"),
            (f"bench {self.address} {PROBE}/Once -c 0", "--concurrency"),
            (f"bench {self.address} {PROBE}/Once --rate=nan", "--rate"),
            (f"{once} '{{}} {{}}'", "--requests FILE"),
            (f"call grpc://{self.address} {PROBE}/Once --user=ann", "--user does not work with gRPC"),
            (f"describe {self.address} {PROBE} --request", "--request needs a method"),
        ]:
            with self.subTest(line):
                result = self.krpc(*shlex.split(line), status=2)
                self.assertEqual(result.stdout, "")
                self.assertIn(words, result.stderr)
        self.assertEqual(self.call("Once"), {"counter": 1})

    def test_health(self):
        self.assertEqual(self.krpc("health", self.address).stdout, "SERVING\n")
        self.assertEqual(self.krpc("health", self.address, PROBE).stdout, "SERVING\n")
        self.assertIn("no service", self.krpc("health", self.address, "shop.Carts", status=1).stderr)
        self.krpc("health", self.dead_address(), status=1)

    def test_security(self):
        self.assertEqual(self.call("WhoAmI", "--user=ann")["user"], "ann")
        self.krpc("list", self.address, "--encryption=required", status=1)
        for arguments in ("ca", "/CN=ca"), ("db", "/CN=db", "ca", "subjectAltName=DNS:db"), ("bob", "/UID=bob", "ca"):
            command = [ROOT / "tests/make_certificate.sh", *arguments]
            subprocess.run(command, cwd=self.folder, capture_output=True, check=True)
        files = [
            f"--{flag}={self.folder / name}" for flag, name in [("ca", "ca.pem"), ("cert", "db.pem"), ("key", "db.key")]
        ]
        self.address = self.serve("--authentication=required", *files)
        bob = "--ca=ca.pem", "--cert=bob.pem", "--key=bob.key", "--encryption=required"
        for naming in "--server_name=db", "--no_check_server_name":
            self.assertEqual(self.call("WhoAmI", *bob, naming), {"user": "bob", "authenticated_by": "CLIENT_CERT"})
        self.krpc("list", self.address, *bob, status=1)
        self.assertIn("Not authorized", self.krpc("list", self.address, status=1).stderr)


class Streams(CommandTest):
    def stream(self, method, *arguments, command="call", **options):
        return self.krpc(command, self.address, f"krpc.probe.Streams/{method}", *arguments, **options)

    def start(self, method, *arguments):
        command = [KRPC, "call", self.address, f"krpc.probe.Streams/{method}", *arguments]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        process = self.enterContext(subprocess.Popen(command, text=True, **pipes))
        self.addCleanup(process.kill)
        return process

    def bench(self, *arguments, **options):
        report = json.loads(self.stream(*arguments, "--json", command="bench", **options).stdout)
        return [report[key] for key in ["calls", "failed", "messages_sent", "messages_received"]]

    def test_each_message_has_a_line_and_a_failure_is_not_the_end(self):
        self.assertEqual(self.stream("Count", '{"last": 2}').stdout, '{"value":"1"}\n{"value":"2"}\n')
        failed = self.stream("Count", 'last: 2 failure: "boom"', "--format=text", status=1)
        self.assertEqual(failed.stdout, "value: 1\nvalue: 2\n")
        self.assertIn("boom", failed.stderr)

    def test_each_source_and_layout_of_requests(self):
        values = '\ufeff{\r\n  "value": 1\r\n}{"value": 2}\r\n\r\n{} {"value": "4"}'
        self.write("values.json", values)
        for arguments in [values], ["@values.json"], ["-"], []:
            self.assertEqual(self.stream("Sum", *arguments, stdin=values).stdout, '{"value":"7"}\n')
        lines = "value: 1\r\n\r\n# A comment.\r\nvalue: 2"
        self.assertEqual(self.stream("Mirror", "--format=text", stdin=lines).stdout, "value: 1\nvalue: 2\n")
        self.assertEqual(self.stream("Sum", stdin="").stdout, "{}\n")

    def test_values_may_be_bare_or_have_brackets_in_strings(self):
        self.write(
            "other.proto",
            """syntax = "proto3"; package krpc.probe; import "google/protobuf/wrappers.proto";
            message Noted { int64 value = 1; string note = 2; }
            service Streams { rpc Sum(stream google.protobuf.Int64Value) returns (google.protobuf.Int64Value);
                              rpc Mirror(stream Noted) returns (stream Noted); }""",
        )
        self.assertEqual(self.stream("Sum", "--proto=other.proto", stdin='1 "2"\n4').stdout, '"7"\n')
        self.assertEqual(self.stream("Sum", "--proto=other.proto", stdin='[1,"2",4]').stdout, '"7"\n')
        notes = [{"note": '}"{\\'}, {"note": "]"}]
        echoed = self.stream("Mirror", "--proto=other.proto", stdin="".join(map(json.dumps, notes))).stdout
        self.assertEqual(list(map(json.loads, echoed.splitlines())), notes)

    def test_more_than_the_windows_hold_goes_both_ways_at_once(self):
        lines = "".join(f"value: {(1 << 62) + number}\n" for number in range(15_000))
        self.assertEqual(self.stream("Mirror", "--format=text", stdin=lines).stdout, lines)

    def test_a_bad_request_is_named_and_never_looks_like_the_end(self):
        self.assertIn("bad request 2", self.stream("Sum", '{} {"valu": 1}', status=2).stderr)
        self.assertIn("absent.json", self.stream("Sum", "@absent.json", status=2).stderr)
        for rest in '{"valu": 1}', '{"value": 1', ', {"value": 1}', "[[{}]]":
            result = self.stream("Sum", stdin='{"value": 1}' + rest, status=1)
            self.assertEqual(result.stdout, "")
            self.assertIn("cancelled at bad request 2", result.stderr)
        endless = self.stream("Sum", "--max_frame_bytes=100000", stdin='{"value": "' + "1" * 700_000, status=1)
        self.assertIn("--max_frame_bytes", endless.stderr)

    def test_it_converses_and_ends_with_the_stream_while_its_input_is_open(self):
        mirror = self.start("Mirror")
        for value in "12":
            print(json.dumps({"value": value}), end="", file=mirror.stdin, flush=True)
            self.assertEqual(json.loads(mirror.stdout.readline()), {"value": value})
        self.assertEqual((mirror.communicate(timeout=PATIENCE), mirror.returncode), (("", ""), 0))

        overflowing = self.start("Sum")
        print(json.dumps({"value": 1 << 62}) * 2, file=overflowing.stdin, flush=True)
        self.assertEqual(overflowing.wait(PATIENCE), 1)
        self.assertIn("does not fit", overflowing.stderr.read())

    def test_a_closed_input_is_a_failure(self):
        command = ["sh", "-c", 'exec "$@" <&-', "sh", KRPC, "call", self.address, "krpc.probe.Streams/Sum"]
        result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertIn("cannot read standard input", result.stderr)

    def test_bench_counts_streams_and_their_messages(self):
        self.assertEqual(self.bench("Count", '{"last": 10}', "-n5"), [5, 0, 0, 50])
        self.assertEqual(self.bench("Sum", "{} {}", "-n5", "--repeat=3"), [5, 0, 30, 5])
        self.assertEqual(self.bench("Mirror", "-n2", "--repeat=20000"), [2, 0, 40_000, 40_000])
        self.assertEqual(self.bench("Count", '{"last": 1, "failure": "no"}', "-n3", status=1), [3, 3, 0, 3])
        self.assertRegex(self.stream("Count", '{"last": 7}', "-n1", command="bench").stdout, r"Received: +7, ")
        self.assertIn("--repeat", self.stream("Count", "--repeat=2", command="bench", status=2).stderr)

    def test_bench_ends_streams_that_would_not(self):
        self.assertEqual(self.bench("Count", json.dumps({"last": 1 << 62}), "-z200ms", "-c2")[:2], [0, 0])
        self.assertEqual(self.bench("Sum", f"--repeat={1 << 62}", "-z200ms", "-c2")[:2], [0, 0])


class Bench(CommandTest):
    def test_it_makes_exactly_the_calls_asked_for(self):
        report = self.krpc("bench", self.address, f"{PROBE}/Once", "-n500", "-c8", "--connections=3").stdout
        self.assertIn("500 in", report)
        self.assertRegex(report, r"p99 +[\d.]+ [um]?s")
        self.assertEqual(sum(map(int, re.findall(r"<= .*s +(\d+)", report))), 500)
        self.assertEqual(self.call("Once"), {"counter": 501})

    def test_the_rate_and_the_duration_bound_the_calls(self):
        flags = '{"millis": 3}', "--rate=40", "--duration=500ms", "--json"
        report = json.loads(self.krpc("bench", self.address, f"{PROBE}/Sleep", *flags).stdout)
        self.assertIn(report["calls"], range(1, 21))
        self.assertLessEqual(report["calls_per_second"], 40.001)
        times = [report["latency_us"][name] for name in ["min", "p50", "p90", "p99", "max"]]
        self.assertEqual([3000, *times], sorted([3000, *times]))

    def test_the_keys_of_the_json_are_sorted(self):
        report = json.loads(self.krpc("bench", self.address, f"{PROBE}/Once", "-n1", "--json").stdout)
        for keys in report, report["latency_us"]:
            self.assertGreater(len(keys), 5)
            self.assertEqual(list(keys), sorted(keys))

    def test_a_call_is_timed_from_when_it_was_due(self):
        # Each takes 20 ms or more, one at a time, so the tenth ends at least 191 ms after it was due.
        sleep = "bench", self.address, f"{PROBE}/Sleep", '{"millis": 20}', "--rate=1000", "-c1"
        self.assertGreaterEqual(json.loads(self.krpc(*sleep, "-n10", "--json").stdout)["latency_us"]["max"], 191_000)
        report = json.loads(self.krpc(*sleep, "-z200ms", "--json").stdout)
        self.assertAlmostEqual(report["calls"] + report["unstarted"], 190, delta=1)
        self.assertIn("never started", self.krpc(*sleep, "-z100ms").stdout)

    def test_a_ramp_raises_the_rate_or_else_the_concurrency(self):
        ramp = "bench", self.address, f"{PROBE}/Sleep", '{"millis": 10}', "--ramp=200ms", "-z300ms"
        report = json.loads(self.krpc(*ramp, "--rate=100", "--json").stdout)
        self.assertLessEqual(report["calls"], 20)
        self.assertEqual([round(step["rate"]) for step in report["ramp"]], [*range(5, 100, 10), 100])
        self.assertEqual(sum(step["calls"] for step in report["ramp"]), report["calls"])
        report = json.loads(self.krpc(*ramp, "-c20", "--json").stdout)
        self.assertEqual([step["concurrency"] for step in report["ramp"]], [*range(2, 21, 2), 20])
        for step in range(1, 11):  # Each place ends at most one call in 10 ms, from when it opens.
            self.assertLessEqual(sum(row["calls"] for row in report["ramp"][:step]), step * (2 * step + 1))
        self.assertRegex(self.krpc(*ramp).stdout, r"Ramp:\n +from +in flight")
        self.assertIn("--ramp", self.krpc(*ramp[:-1], "-z100ms", status=2).stderr)

    def test_failures_are_counted_and_a_dead_server_ends_it(self):
        result = self.krpc("bench", self.address, f"{PROBE}/Fail", '{"message": "no"}', "-n20", status=1)
        self.assertRegex(result.stdout, "20 like: .*no")
        self.assertIn("authorized", self.krpc("bench", self.address, f"{PROBE}/Denied", "-z1h", status=1).stderr)
        proto = f"--proto={ROOT}/runtime/cli/probe.proto"
        self.assertIn(
            "refused", self.krpc("bench", self.dead_address(), f"{PROBE}/Once", proto, "-z1h", status=1).stderr
        )

    def test_it_shows_progress_and_reports_when_interrupted(self):
        command = [KRPC, "bench", self.address, f"{PROBE}/Once", "--rate=0.01", "--duration=1h"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            self.addCleanup(process.kill)
            while " 1 calls, 0 failed" not in (line := process.stderr.readline()):
                self.assertIn(" 0 calls", line)
            process.send_signal(signal.SIGINT)
            self.assertRegex(process.communicate(timeout=PATIENCE)[0], "Calls: +1 in")
            self.assertEqual(process.returncode, 0)


class DifferentRequests(CommandTest):
    def count(self, *arguments, status=0):
        """Streams.Count gives as many numbers as it is asked for, which shows what was sent."""
        return self.krpc("bench", self.address, "krpc.probe.Streams/Count", "--json", *arguments, status=status)

    def received(self, *arguments):
        return json.loads(self.count(*arguments).stdout)["messages_received"]

    def test_calls_take_the_requests_of_a_file_in_turn(self):
        for form, text in [
            ("json", '{"last": 1}\n{"last": 10}\n{"last": 100}'),
            ("json", '\ufeff{"last": 1}\r\n\r\n{"last": 10}\r\n{"last": 100}\r\n'),
            ("json", '\ufeff[\r\n {\r\n  "last": 1\r\n },\r\n {"last": 10},{"last": 100}\r\n]\r\n'),
            ("text", "\ufeff# Three\r\nlast: 1\r\n\r\nlast: 10\rlast: 100"),
        ]:
            self.write("requests", text)
            self.assertEqual(self.received("--requests=requests", f"--format={form}", "-n5"), 122, text)
        self.write("requests", '{"fail": true} {} {}')
        result = self.krpc("bench", self.address, f"{PROBE}/Once", "--requests=requests", "-n30", status=1)
        self.assertIn("10 of 30", result.stderr)

    def test_a_template_is_filled_in_for_each_call(self):
        self.assertEqual(self.received("--template", '{"last":{{number}}}', "-n30"), sum(range(30)))
        self.assertEqual(self.received("--template", "last: {{ number 5 }}", "--format=text", "-n2", "--rate=500"), 11)
        self.assertIn(self.received("--template", '{"last": "{{random 2 3}}"}', "-n60"), range(121, 180))
        self.write("requests", '{"last": {{number}}}\n{"last": 100}\n')
        self.assertEqual(self.received("--template", "--requests=requests", "-n4"), 202)
        request = '{"message": "{{letters 5}} {{uuid}}."}'
        result = self.krpc("bench", self.address, f"{PROBE}/Fail", "--template", request, "-n2", status=1)
        self.assertRegex(result.stdout, r" [a-z]{5} [0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f-]{16}\.")
        stream = "krpc.probe.Streams/Mirror", "--template", '{"value": {{number}}} {}', "-n3", "--json"
        self.assertEqual(json.loads(self.krpc("bench", self.address, *stream).stdout)["messages_received"], 6)

    def test_a_template_that_goes_out_of_range_ends_the_run(self):
        request = '{"x": {{number 2147483645}}, "y": 0}'
        self.assertIn("at call 3", self.krpc("bench", self.address, ADD, "--template", request, status=1).stderr)

    def test_mistakes_are_found_before_any_call(self):
        for text, flags, words in [
            ('{}\n\n{"lats": 1}', [], "bad request 2, from line 3"),
            ("[{}, {}", [], "no ]"),
            ("\r\n", [], "has no requests"),
            ("{}".encode("utf-16"), [], "UTF-16"),
            ("{}", ["{}"], "--requests"),
            ("{}", ["--template"], "needs a request with a placeholder"),
            ('{"last": {{number}}}', [], "need --template"),
            ('{"last": {{.RequestNumber}}}', ["--template"], "there are {{number}}"),
            ('{"last": {{random 3 2}}}', ["--template"], "lowest above its highest"),
            ('{"last": {{number 1x}}}', ["--template"], "not a placeholder"),
            ('{"last": "{{number"}', ["--template"], "no }}"),
            ('{"failure": "{{letters 99999999999}}"}', ["--template"], "--max_frame_bytes"),
        ]:
            with self.subTest(text):
                self.write("requests", text)
                self.assertIn(words, self.count("--requests=requests", *flags, status=2).stderr)
        self.assertIn("use --calls", self.count("--requests=100", status=2).stderr)


class Compression(CommandTest):
    def test_each_codec_carries_a_call_both_ways(self):
        request = {"data": "abcd" * 10_000}
        for codec in "lz4", "zstd":
            self.assertEqual(self.call("Echo", json.dumps(request), f"--compression={codec}"), request)

    def test_bench_says_when_the_server_lacks_the_codec(self):
        flags = ["--compression=zstd", "-n1"]
        self.assertNotIn("compressed", self.krpc("bench", self.address, ADD, '{"x": 1, "y": 2}', *flags).stderr)
        plain = f"127.0.0.1:{self.enterContext(wire.probe_server([BOX_SERVER]))[1]}"
        self.assertIn("nothing was compressed", self.krpc("bench", plain, "store.Boxes/Echo", *flags).stderr)


class InheritedSocket(CommandTest):
    def test_a_call_that_comes_before_the_server_is_served(self):
        listening = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        call = [KRPC, "health", f"127.0.0.1:{listening.getsockname()[1]}", f"--connect_timeout={PATIENCE}s"]
        client = self.enterContext(subprocess.Popen(call, stdout=subprocess.PIPE, text=True))
        self.assertTrue(select.select([listening], [], [], PATIENCE)[0])
        serve = [SERVER, f"--socket_fd={listening.fileno()}"]
        server = self.enterContext(subprocess.Popen(serve, pass_fds=[listening.fileno()], stdout=subprocess.DEVNULL))
        self.addCleanup(server.kill)
        self.assertEqual(client.communicate(timeout=PATIENCE)[0], "SERVING\n")


if __name__ == "__main__":
    unittest.main()
