"""The C++ names that a schema gets."""

import re

from harness import KEYWORDS, ROOT, GeneratorTest, proto2, service

KUDU = 'import "kudu/rpc/rpc_header.proto";\n'


class Names(GeneratorTest):
    def test_keywords_get_an_underscore(self):
        workspace, names = self.method_names(KEYWORDS)
        self.assertEqual(names, {keyword: keyword + "_" for keyword in KEYWORDS})
        self.assertIn(" deleteAsync(", workspace.read("a.proxy.h"))
        self.assert_ok(workspace.compile_stubs())

    def test_macros_get_an_underscore_with_any_protobuf(self):
        macros = ["EOF", "errno", "NAN", "INFINITY"]
        workspace, names = self.method_names(macros)
        self.assertEqual(names, {macro: macro + "_" for macro in macros})
        self.assert_ok(workspace.compile_stubs())

    def test_every_name_of_the_runtime_is_defended(self):
        headers = "".join(path.read_text() for path in sorted((ROOT / "runtime/include/krpc").glob("*.h")))
        public = re.sub(
            r"namespace (internal|krpc::internal|google::protobuf) \{(\nclass \w+;\n\}|.*?\}  // namespace)",
            "",
            headers,
            flags=re.DOTALL,
        )
        pattern = r"^(?:class|struct|enum class|using) (?:\[\[\w+\]\] |KRPC_EXPORT )*(\w+)(?: [{:=f]|;)"
        names = set(re.findall(pattern, public, re.MULTILINE))
        names |= set(re.findall(r"^inline constexpr \w+ (\w+)", public, re.MULTILINE))
        self.assertLessEqual({"Server", "kNoTimeout"}, names)
        for name in names:
            self.assert_refused({"a.proto": proto2(f"message {name} {{}}", "krpc")}, "a.proto:3:", "KRPC runtime")

    def test_the_users_spelling_wins(self):
        workspace, names = self.method_names(
            ["delete", "delete_", "Flush", "FlushAsync", "channel_", "static_service_name", "_Pragma", "__FILE_"]
        )
        self.assertEqual(names["delete_"], "delete_")
        self.assertEqual(names["delete"], "delete__")
        self.assertEqual(names["_Pragma"], "rpc_Pragma")
        proxy = workspace.read("a.proxy.cc")
        self.assertRegex(proxy, r'::FlushAsync_\([^{]*\{\s*return channel__\.CallAsync<::p::M>\("Flush",')
        self.assertRegex(proxy, r'::FlushAsync\([^{]*\{\s*return channel__\.Call<::p::M>\("FlushAsync",')
        self.assert_ok(workspace.compile_stubs("static_assert(p::SIf::static_service_name_()[2] == 'S');"))

    def test_members_of_the_base_class_stay_in_reach(self):
        members = ["Shutdown", "SupportsFeature", "service_name", "Service", "name_", "kSMethods", "request", "std"]
        workspace, names = self.method_names(members)
        self.assertEqual(names, {member: member for member in members})
        use = "bool Use(p::SIf& s) { s.Shutdown(); return s.SupportsFeature(1) && s.service_name().empty(); }"
        self.assert_ok(workspace.compile_stubs(use))

    def test_classes_give_way(self):
        services = "".join(service(["Get"], name) for name in ("A", "B", "C", "D_", "E", "EIf")) + service(["FIf"], "F")
        workspace = self.generated(
            {
                "far.proto": proto2("message AIf {} enum Kind { AProxy = 0; }"),
                "near.proto": proto2('import "far.proto"; message AIf_ {}'),
                "sub.proto": proto2("message N {}", "p.BProxy"),
                "a.proto": proto2(
                    'import "near.proto"; import "sub.proto"; option cc_generic_services = true;\n'
                    "message M { extensions 1; } extend M { optional int32 CIf = 1; }\n"
                    "message D { message If {} }\n" + services
                ),
            }
        )
        classes = re.findall(r"^class (\w+)", workspace.read("a.service.h") + workspace.read("a.proxy.h"), re.MULTILINE)
        interfaces = ["AIf__", "BIf", "CIf_", "D_If_", "EIf_", "EIfIf", "FIf_"]
        proxies = ["AProxy_", "BProxy_", "CProxy", "D_Proxy", "EProxy", "EIfProxy", "FProxy"]
        bases = ["Unimplemented" + name for name in ("A", "B", "C", "D_", "E", "EIf", "F")]
        self.assertCountEqual(classes, interfaces + bases + proxies)
        self.assert_ok(workspace.compile_stubs())

    def test_authorizers_follow_the_same_rules(self):
        authorizers = ["Get0", "delete", "Shutdown", "SIf", "EOF"]
        methods = "".join(
            f'rpc Get{i}(M) returns (M) {{ option (kudu.rpc.authz_method) = "{name}"; }}\n'
            for i, name in enumerate(authorizers)
        )
        workspace = self.generated({"a.proto": proto2(KUDU + "message M {} service S {" + methods + "}")})
        declared = re.findall(r"virtual bool (\w+)", workspace.read("a.service.h"))
        self.assertCountEqual(declared, ["Get0", "delete_", "Shutdown", "SIf", "EOF_"])
        self.assert_ok(workspace.compile_stubs())

    def test_packages_that_libraries_use_too(self):
        body = "message Note { optional string unix_path = 1; } service Notes { rpc Get(Note) returns (Note); }"
        packages = ["krpc", "google", "google.protobuf", "a.krpc.internal", "a.google.protobuf", "a.assert", "a.time"]
        files = {f"f{i}.proto": proto2(body, package) for i, package in enumerate(packages)}
        files["std.proto"] = proto2("message Note {} service Notes { rpc Get(Note) returns (Note); }", "b.std")
        self.assert_ok(self.generated(files).compile_stubs())
