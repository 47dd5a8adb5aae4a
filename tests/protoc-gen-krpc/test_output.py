"""What the generated files hold: comments, deprecation, options."""

import os
import re

from harness import CXX, FLAGS, HERE, GeneratorTest, proto2, run

KUDU = 'import "kudu/rpc/rpc_header.proto"; message M {}\n'


def rows(source):
    """Each method's row of the table, without white space."""
    return {
        re.search(r'"(\w+)"', row)[1]: re.sub(r"\s", "", row) for row in re.findall(r"Method<.*?\),\n", source, re.S)
    }


class Output(GeneratorTest):
    def test_comments_reach_both_headers(self):
        workspace = self.generated(HERE / "cases/comments")
        for header in ("case.service.h", "case.proxy.h"):
            text = workspace.read(header)
            self.assertIn("// Serves names such as shelves/*/books/* for 5 € or $5 (größe, 文件).\nclass Files", text)
            self.assertIn("  // Expands $HOME and $name$.\n", text)
            self.assertIn("  // The default root is C:\\data\\ //\n", text)
            self.assertIn("  // over two lines.\n  //\n  // A trailing comment with */ in it.\n", text)

    def test_no_comment_escapes_into_code(self):
        comments = [b"a\\ \t", b"a??/", b"a\r#error out", b"\xff\xc3", "\u202e".encode(), b"\x0c\x1b", b"a\\\r"]
        methods = b"".join(b"// %s\nrpc Get%d(M) returns (M);\n" % (text, i) for i, text in enumerate(comments))
        workspace = self.generated({"a.proto": proto2("message M {} service S {\n").encode() + methods + b"}"})
        self.assertIn("// \\xFF\\xC3\n", workspace.read("a.proxy.h"))
        self.assert_ok(workspace.compile_stubs())

    def test_deprecation_warns_callers_but_not_implementers(self):
        macro = '-DAPI=__attribute__((visibility("default")))'
        implement = """struct Old : billing::OldBillingIf {
          void Charge(const billing::OldInvoice*, billing::OldInvoice*, krpc::RpcContext*) override {} };
          void Current(billing::BillingProxy& p) { (void)p.Charge({}); }"""
        for options in ("pb", "pb,dllexport_decl=API"):
            workspace = self.generated(HERE / "cases/deprecated", options)
            self.assert_ok(workspace.compile_stubs(implement, [macro]))
            self.assertIn("// This method is deprecated.\n  virtual void ChargeOld(", workspace.read("case.service.h"))
            call = "void Use(billing::BillingProxy& p, billing::OldBillingProxy&) { (void)p.ChargeOld({}); }"
            errors = workspace.compile_stubs(call, [macro]).stderr
            self.assertRegex(errors, "ChargeOld.* is deprecated")
            self.assertRegex(errors, "OldBillingProxy.* is deprecated")

    def test_dllexport_decl_marks_every_class(self):
        workspace = self.generated(HERE / "cases/no_package", "pb,dllexport_decl=API")
        self.assertIn("class API PingerIf :", workspace.read("case.service.h"))
        self.assertIn("class API PingerProxy {", workspace.read("case.proxy.h"))
        self.assertRegex(workspace.read("case.pb.h"), r"class API [\w ]*PingRequest ")

    def test_messages_are_written_only_on_request(self):
        stubs = ["case.proxy.cc", "case.proxy.h", "case.service.cc", "case.service.h"]
        for options, files in (("", stubs), ("pb", ["case.pb.cc", "case.pb.h", *stubs])):
            out = self.generated(HERE / "cases/no_package", options).out
            self.assertEqual(sorted(path.name for path in out.iterdir()), files)

    def test_headers_refuse_a_runtime_of_another_format(self):
        workspace = self.generated(HERE / "cases/no_package")
        other = "#include <krpc/version.h>\n#undef KRPC_INTERNAL_STUB_FORMAT\n#define KRPC_INTERNAL_STUB_FORMAT 0\n"
        errors = workspace.compile(other + '#include "case.service.h"\n#include "case.proxy.h"\n').stderr
        for kind in ("service", "proxy"):
            self.assertRegex(errors, rf"case\.{kind}\.h:.*another release of KRPC")

    def test_the_plugin_gives_the_release_of_the_headers(self):
        printed = run([os.environ["KRPC_PLUGIN"], "--version"]).stdout
        major, minor, patch = map(int, printed.removeprefix("protoc-gen-krpc ").split("."))
        check = (
            f"#include <krpc/version.h>\n#if KRPC_VERSION != {major * 10**6 + minor * 1000 + patch}\n#error\n#endif\n"
        )
        self.assert_ok(self.workspace({}).compile(check))

    def test_skip_streaming_leaves_a_comment(self):
        workspace = self.generated(HERE / "cases/streaming", "pb,skip_streaming")
        for header in ("case.service.h", "case.proxy.h"):
            self.assertIn("// The streaming method Follow is left out", workspace.read(header))
        self.assertEqual(list(rows(workspace.read("case.service.cc"))), ["Last"])

    def test_output_depends_on_the_schema_alone(self):
        together = self.generated(HERE / "cases/related_packages")
        alone = self.workspace(HERE / "cases/related_packages")
        self.assert_ok(alone.generate(protos=["case.proto"]))
        for name in ("case.service.h", "case.service.cc", "case.proxy.h", "case.proxy.cc"):
            self.assertEqual(alone.read(name), together.read(name))

    def test_method_options_reach_the_table(self):
        body = """service S {
          option (kudu.rpc.default_authz_method) = "User";
          rpc Plain(M) returns (M) { option (kudu.rpc.track_rpc_result) = false; }
          rpc Own(M) returns (M) { option (kudu.rpc.authz_method) = "Admin"; }
          rpc Open(M) returns (M) {
            option (kudu.rpc.authz_method) = "AuthorizeAllowAll"; option (kudu.rpc.track_rpc_result) = true; } }"""
        for runtime, base in (("", "Message"), ("option optimize_for = LITE_RUNTIME;", "MessageLite")):
            workspace = self.generated({"a.proto": proto2(runtime + KUDU + body)})
            table = rows(workspace.read("a.service.cc"))
            self.assertTrue(table["Plain"].endswith(f"::google::protobuf::{base},&SIf::User>),"), table)
            self.assertTrue(table["Own"].endswith("&SIf::Admin>),"), table)
            self.assertTrue(table["Open"].endswith('("Open",nullptr,/*track_result=*/true),'), table)
            self.assertEqual(re.findall(r"virtual bool (\w+)", workspace.read("a.service.h")), ["Admin", "User"])
            self.assert_ok(workspace.compile_stubs())

    def test_unrelated_options_with_our_numbers_are_ignored(self):
        body = """import "google/protobuf/descriptor.proto"; message M {}
          extend google.protobuf.MethodOptions { optional bool cached = 50006; optional string owner = 50007; }
          service S { rpc Get(M) returns (M) { option (cached) = true; option (owner) = "storage team"; } }"""
        table = rows(self.generated({"a.proto": proto2(body)}).read("a.service.cc"))
        self.assertTrue(table["Get"].endswith('("Get"),'), table)

    def test_a_service_with_no_messages_links_its_schema_unless_it_is_lite(self):
        body = 'import "m.proto"; service S { rpc Get(M) returns (M); }'
        for runtime, option in (("", ""), ("option optimize_for = LITE_RUNTIME;", ""), ("", "lite:")):
            files = {"shop/a-b_é.proto": proto2(runtime + body), "m.proto": proto2(runtime + "message M {}")}
            workspace = self.workspace(files)
            self.assert_ok(workspace.generate("", arguments=[f"--cpp_out={option}{workspace.out}"]))
            source = workspace.out / "shop/a-b_é.service.cc"
            assembly = run([CXX, *FLAGS, f"-I{workspace.out}", "-O2", "-S", "-o-", source])
            self.assert_ok(assembly)
            self.assertEqual("descriptor_table_shop" in assembly.stdout, not runtime and not option)

    def test_ten_thousand_methods(self):
        methods = "".join(f"// Number {i}.\nrpc Get{i}(M) returns (M);\n" for i in range(10_000))
        workspace = self.generated({"a.proto": proto2("message M {} service S {\n" + methods + "}")}, "")
        self.assertEqual(workspace.read("a.service.h").count("virtual void"), 10_000)
