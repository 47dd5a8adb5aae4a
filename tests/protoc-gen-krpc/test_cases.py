"""Each folder of cases/ is an import root. Its file `expect` holds `compiles`, `refused: WORD` (generation fails with a
message that contains WORD) or `compiles-or-refused: WORD`."""

from harness import EDITIONS, HERE, GeneratorTest, proto2

CASES = sorted(path.parent for path in (HERE / "cases").glob("*/expect"))


class Cases(GeneratorTest):
    def test_each_case_has_its_outcome(self):
        self.assertGreaterEqual(len(CASES), 24)
        for case in CASES:
            with self.subTest(case.name):
                outcome, _, word = (case / "expect").read_text().strip().partition(": ")
                if case.name.removeprefix("edition_") in EDITIONS:
                    outcome = "compiles"
                workspace = self.workspace(case)
                result = workspace.generate("", arguments=[f"--cpp_out={workspace.out}"])
                if result.returncode == 0:
                    self.assertNotEqual(outcome, "refused")
                    self.assertEqual(len(workspace.stub_sources()), 2 * len(workspace.protos()))
                    self.assert_ok(workspace.compile_stubs())
                else:
                    self.assertNotEqual(outcome, "compiles", result.stderr)
                    self.assertIn(word, result.stderr)
                    self.assertRegex(result.stderr, r"case\.proto:\d+:\d+: ")
                    self.assertEqual(list(workspace.out.iterdir()), [])

    def test_mocks_compile_where_names_are_awkward(self):
        names = "async_suffix base_member_names deprecated empty_service keyword_methods lite_runtime macro_methods"
        for name in [*names.split(), "method_named_like_type", "streaming"]:
            with self.subTest(name):
                self.assert_ok(self.generated(HERE / "cases" / name, "pb,mocks").compile_stubs())

    def test_mocks_take_no_name_from_the_schema_or_the_stubs(self):
        methods = "".join(f"rpc {name}(M) returns (M);" for name in ["proxy", "proxy_", "client_", "method", "request"])
        workspace = self.generated(
            {"a.proto": proto2(f"message M {{}} service S {{ {methods} }} service MockS {{}}")}, "pb,mocks"
        )
        self.assertIn("class MockSIf :", workspace.read("a.service.h"))
        self.assert_ok(workspace.compile_stubs("p::MockSIf_ service; auto proxy = p::MockSProxy_().proxy__();"))

    def test_streams_and_the_unimplemented_class_take_no_name_from_the_schema(self):
        names = ["in", "out", "context", "delete", "Reader", "Task", "Shutdown", "UnimplementedS", "Get", "GetAsync"]
        kinds = ["(stream M) returns (M)", "(M) returns (stream M)", "(stream M) returns (stream M)"]
        methods = "".join(f"rpc {name}{kinds[i % 3]};" for i, name in enumerate(names))
        body = f"message M {{}} message UnimplementedS_ {{}} message Writer {{}} service S {{ {methods} }}"
        workspace = self.generated({"a.proto": proto2(body)}, "pb,mocks")
        uses = "p::UnimplementedS__ service; auto use(p::SProxy& s) { s.delete_().Cancel(); return s.GetAsync(); }"
        self.assert_ok(workspace.compile_stubs(uses))

    def test_lite_and_macro_cases_are_not_refused(self):
        self.assertIn("virtual void Read(", self.generated(HERE / "cases/lite_runtime").read("case.service.h"))
        self.assertIn("virtual void errno_(", self.generated(HERE / "cases/macro_methods").read("case.service.h"))

    def test_headers_need_no_other(self):
        workspace = self.generated(HERE / "cases/well_known_types")
        for header in ("case.service.h", "case.proxy.h"):
            self.assert_ok(workspace.compile(f'#include "{header}"\n', ["-std=c++20"], precompiled=False))
