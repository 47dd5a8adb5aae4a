"""Holds the plugin's lists of names against protobuf 3.21. Later releases escape more names, and declare more."""

import system_names
from harness import PROTOC, GeneratorTest, proto2, run

UPDATE = "run tests/protoc-gen-krpc/system_names.py to add them"

# Package, the text from line 3, the line at fault, and words of the cause. protoc's own C++ for each is invalid.
BAD_NAMES = [
    ("a.export", "message M {}", 2, "keyword"),
    ("a.linux", "message M {}", 2, "macro"),
    ("a.std", "message M { optional string s = 1; }", 2, "hides ::std"),
    ("time.v1", "message M {}", 2, "global namespace"),
    ("", "message FILE {}", 3, "give the file a package"),
    ("", "message krpc {}", 3, "KRPC runtime"),
    ("krpc", "message Status {}", 3, "KRPC runtime"),
    ("p", "message concept {}", 3, "keyword"),
    ("p", "message EOF {}", 3, "macro"),
    ("p", "message assert {}", 3, "macro"),
    ("p", "enum linux { X = 0; }", 3, "macro"),
    ("p", "message M {\nmessage EOF {} }", 4, "macro"),
    ("p", "message M {\nmessage M {} }", 4, "its own class"),
    ("p", "message M {\nmessage Swap {} }", 4, "member of every message"),
    ("p", "message Swap {}", 3, "member of every message"),
    ("p", "message std { optional int32 a = 1; }", 3, "hides ::std"),
    ("p", "message M {}\nenum std { X = 0; }", 4, "hides ::std"),
    ("p", "message M {\noptional int32 errno = 1; }", 4, "macro"),
    ("p", "message item {\noptional int32 item = 1; }", 4, "its own class"),
    ("p", "enum E {\nEINVAL = 0; }", 4, "macro"),
    ("p", "message A { message B {} }\nmessage A_B {}", 4, "and also message p.A.B (a.proto:3:13)"),
    ("p", "message class {}\nmessage class_ {}", 4, "and also message p.class"),
]


class OldestProtobuf(GeneratorTest):
    def test_no_method_is_named_as_a_macro_of_this_compiler(self):
        macros = {*system_names.macros("-std=c++20", "-O2"), *system_names.macros("-std=gnu++20")}
        self.assertLessEqual({"errno", "assert", "EOF", "NULL", "linux", "stdin", "__cplusplus"}, macros)
        _, names = self.method_names(sorted(macros | {"major", "minor"}))
        self.assertEqual(macros & set(names.values()), set(), UPDATE)
        self.assertEqual(len(set(names.values())), len(macros | {"major", "minor"}))
        self.assertEqual([names[name] for name in ("EOF", "unix", "major")], ["EOF_", "unix_", "major_"])

    def test_global_names_of_this_compiler_are_listed(self):
        found = system_names.global_names()
        self.assertIn("time", found)
        self.assertEqual(found - system_names.read_lists()["kGlobalNames"], set(), UPDATE)

    def test_names_that_protoc_cannot_write(self):
        for package, body, line, cause in BAD_NAMES:
            with self.subTest(package=package, body=body):
                workspace = self.assert_refused({"a.proto": proto2(body, package)}, f"a.proto:{line}:", cause)
                # The refusal takes nothing away: the messages alone do not compile.
                from_protoc = [PROTOC, f"-I{workspace.schemas}", f"--cpp_out={workspace.out}", "a.proto"]
                self.assert_ok(run(from_protoc))
                self.assertNotEqual(workspace.compile('#include "a.pb.cc"', ["-Wfatal-errors"]).returncode, 0)
