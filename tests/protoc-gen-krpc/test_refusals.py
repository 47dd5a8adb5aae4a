"""A refusal names file, line, cause and cure, and writes nothing."""

from harness import GeneratorTest, proto2

KUDU = 'import "kudu/rpc/rpc_header.proto"; message M {}\n'
OPTIONS = 'import "google/protobuf/descriptor.proto"; message M {}\n'


class Refusals(GeneratorTest):
    def test_a_fault_in_an_import_is_reported_there_once(self):
        files = {name: proto2('import "z.proto";') for name in ("a.proto", "b.proto")}
        workspace = self.assert_refused(files | {"z.proto": proto2("message EOF {}")}, "z.proto:3:1")
        self.assertEqual(workspace.generate().stderr.count("message p.EOF"), 1)

    def test_a_stream_has_no_result_to_track(self):
        rpc = "rpc Up(stream M) returns (M) { option (kudu.rpc.track_rpc_result) = true; }"
        body = f'import "kudu/rpc/rpc_header.proto"; message M {{}} service S {{\n{rpc} }}'
        self.assert_refused({"a.proto": proto2(body)}, "a.proto:4:1", "p.S.Up", "remove track_rpc_result")

    def test_a_maps_entry_is_no_request(self):
        body = "message M { map<int32, int32> a = 1; }\nservice S { rpc Get(M.AEntry) returns (M); }"
        self.assert_refused({"a.proto": proto2(body)}, "a.proto:4:", "map's entry")

    def test_authorizers_must_be_identifiers(self):
        for value in ("", "1st", "a::b", "f(); int x", "größe", r"a\nb"):
            with self.subTest(value):
                method = f'service S {{ rpc Get(M) returns (M) {{\noption (kudu.rpc.authz_method) = "{value}"; }} }}'
                self.assert_refused({"a.proto": proto2(KUDU + method)}, "a.proto:5:", "authz_method", "identifier")
        default = 'service S {\noption (kudu.rpc.default_authz_method) = "a b"; }'
        self.assert_refused({"a.proto": proto2(KUDU + default)}, "a.proto:5:", 'default_authz_method "a b"')

    def test_an_option_of_the_wrong_type(self):
        body = (
            "extend google.protobuf.MethodOptions { optional int32 track_rpc_result = 50006; }\n"
            "service S { rpc Get(M) returns (M) { option (track_rpc_result) = 1; } }"
        )
        self.assert_refused({"a.proto": proto2(OPTIONS + body)}, "a.proto:4:", "wrong type", "optional bool")

    def test_two_options_with_one_number(self):
        other = proto2(OPTIONS + "extend google.protobuf.MethodOptions { optional string owner = 50007; }", "q")
        body = 'import "q.proto"; service S { rpc Get(M) returns (M) { option (q.owner) = "ann"; } }'
        self.assert_refused({"a.proto": proto2(KUDU + body), "q.proto": other}, "a.proto:4:", "q.owner", "50007")

    def test_a_weak_import_does_not_abort_the_message_generator(self):
        self.assert_refused({"a.proto": proto2('import weak "z.proto";'), "z.proto": proto2("")}, "a.proto:3:", "weak")

    def test_a_file_name_that_cannot_be_included(self):
        self.assert_refused({'a"b.proto': proto2("")}, 'a"b.proto: ', "#include")

    def test_plugin_options(self):
        workspace = self.workspace({"a.proto": proto2("")})
        for options, cause in (
            ("pb,fast", 'unknown option "fast"; the options are mocks, pb, skip_streaming, kudu_forms,'),
            ("pb=false", "option pb takes no value"),
            ("dllexport_decl", "needs a macro's name"),
        ):
            result = workspace.generate(options)
            self.assertEqual(result.returncode, 1)
            self.assertIn(cause, result.stderr)
