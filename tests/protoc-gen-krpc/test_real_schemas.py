"""Schemas from Debian's golang-github-colinmarc-hdfs-dev and grpc-proto."""

import re
from pathlib import Path

from harness import GeneratorTest

HADOOP = Path("/usr/share/gocode/src/github.com/colinmarc/hdfs/internal/protocol")
GRPC = Path("/usr/share/grpc-proto")


class RealSchemas(GeneratorTest):
    def test_hadoop(self):
        self.assertTrue(HADOOP.is_dir(), "install golang-github-colinmarc-hdfs-dev")
        workspace = self.generated({path.name: path.read_bytes() for path in HADOOP.glob("*/*.proto")})
        headers = "".join(path.read_text() for path in workspace.out.glob("*.service.h"))
        self.assertEqual(headers.count("public ::krpc::Service"), 14)
        self.assertEqual(headers.count("virtual void"), 152)
        self.assertIn("virtual void delete_(", headers)
        self.assert_ok(workspace.compile_stubs())

    def test_grpc(self):
        self.assertTrue(GRPC.is_dir(), "install grpc-proto")
        workspace = self.workspace(GRPC)
        # Debian's package lacks the files of googleapis and Envoy that a few of these import.
        foreign = re.compile(r'import "(?!google/protobuf/|grpc/)')
        protos = [name for name in workspace.protos() if not foreign.search((GRPC / name).read_text())]
        self.assertGreater(len(protos), 20)
        self.assert_ok(workspace.generate("pb", protos))
        self.assertIn("::krpc::Status> Watch(", workspace.read("grpc/health/v1/health.service.h"))
        self.assert_ok(workspace.compile_stubs())
