"""The slow form of test_cases.py: each source, which includes its own header first, with no precompiled header."""

from harness import GeneratorTest
from test_cases import CASES


class Standalone(GeneratorTest):
    def test_each_source_compiles_alone(self) -> None:
        for case in CASES:
            workspace = self.workspace(case)
            if workspace.generate().returncode != 0:
                self.assertIn("refused", (case / "expect").read_text())
            for source in workspace.stub_sources():
                with self.subTest(case=case.name, source=source.name):
                    self.assert_ok(workspace.compile(f'#include "{source}"\n', ["-std=c++20"], precompiled=False))
