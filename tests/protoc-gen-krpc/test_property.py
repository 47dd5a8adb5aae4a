"""Random awkward schemas give C++ that compiles, or a refusal. KRPC_SEED and KRPC_SCHEMAS choose others, and more."""

import os
import random
import re

from harness import KEYWORDS, GeneratorTest, proto2

# Words that are fine in a .proto file, and the names that the generator would make of them.
STEMS = ["A", "B", "Get", "Service", "Shutdown", "service_name", "request", "options", "channel", "krpc", "google"]
STEMS += ["in", "out", "UnimplementedA"]
SUFFIXES = ["", "", "", "_", "If", "Proxy", "Async", "If_", "_If", "Async_"]
TAKEN = [*KEYWORDS, "errno", "assert", "EOF", "NULL", "linux", "stdin", "std", "major", "Swap", "size_t", "time"]
COMMENTS = ["*/", "/*", "\\", "??/", "$x$", "\r", " ", '"', "é", "\u202e", "#if 0", "%s"]


def names(rng, count, share_taken):
    chosen = {}
    while len(chosen) < count:
        taken = rng.random() < share_taken
        chosen[rng.choice(TAKEN) + rng.choice(["", "", "_"]) if taken else rng.choice(STEMS) + rng.choice(SUFFIXES)] = 1
    return list(chosen)


def comment(rng):
    return "// " + "".join(rng.choices(COMMENTS, k=3)) + "\n"


def deprecation(rng):
    return "option deprecated = true;" if rng.random() < 0.2 else ""


def method(rng, name, types):
    options = deprecation(rng)
    if rng.random() < 0.3:
        options += f'option (.kudu.rpc.authz_method) = "{names(rng, 1, 0.3)[0]}";'
    request, response = (rng.choice(["", "", "", "stream "]) + rng.choice(types) for _ in range(2))
    if rng.random() < 0.2 and "stream " not in request + response:
        options += "option (.kudu.rpc.track_rpc_result) = true;"
    return f"{comment(rng)}rpc {name}({request}) returns ({response}) {{ {options} }}\n"


def schema(rng, root):
    """Two files of one package, which starts with `root` so that all schemas can be compiled together."""
    package = ".".join([root, *names(rng, rng.randint(0, 2), 0.05)])
    first, second, enum, value, *services = names(rng, 7, 0.1)
    value = "linux_" if value == "linux" else value  # Accepted on purpose, as it compiles under -std=c++20.
    inner = names(rng, 1, 0.2)[0]
    types = [f".{package}.{name}" for name in (first, second, f"{first}.{inner}")] + [".google.protobuf.Empty"]
    imported = f"message {first} {{ message {inner} {{}} }} enum {enum} {{ {value} = 0; }}"
    body = f'import "{root}_types.proto"; import "kudu/rpc/rpc_header.proto"; import "google/protobuf/empty.proto";\n'
    body += rng.choice(["", "", "option optimize_for = LITE_RUNTIME;"])
    body += f"message {second} {{ {deprecation(rng)} }}\n"
    for service in services:
        methods = "".join(method(rng, name, types) for name in names(rng, rng.randint(0, 6), 0.3))
        body += f"{comment(rng)}service {service} {{ {deprecation(rng)}\n{methods}}}\n"
    return {f"{root}_types.proto": proto2(imported, package), f"{root}.proto": proto2(body, package)}


class Property(GeneratorTest):
    def test_awkward_schemas_compile_or_are_refused(self):
        seed, count = int(os.environ.get("KRPC_SEED", "1")), int(os.environ.get("KRPC_SCHEMAS", "30"))
        rng = random.Random(seed)
        schemas = [schema(rng, f"s{i}") for i in range(count)]
        workspace = self.workspace({name: text for files in schemas for name, text in files.items()})
        accepted = 0
        for files in schemas:
            result = workspace.generate(protos=files)
            if result.returncode == 0:
                accepted += 1
            else:
                refusal = re.search(r"--krpc_out: s\w+\.proto:\d+:\d+: .+; .+", result.stderr)
                self.assertIsNotNone(refusal, f"seed {seed}: {result.stderr}")
        self.assertGreater(accepted, count * 2 // 3)
        self.assert_ok(workspace.compile_stubs())
