"""The recipes of docs/rpc/build-systems.md that use an installed KRPC."""

import os

from support import CALCULATOR, LIBDIR, LINK_FLAGS, ProjectTest, conda_tool, proto, run


class BuildSystemsTest(ProjectTest):
    def setUp(self):
        self.folder = self.new_project(CALCULATOR).source
        prefix = self.folder.with_name("prefix")  # pkg-config's users cannot take spaces in it.
        prefix.symlink_to(self.prefix)
        self.environment = os.environ | {
            "PATH": f"{prefix}/bin:{os.environ['PATH']}",
            "PKG_CONFIG_PATH": str(prefix / LIBDIR / "pkgconfig"),
            "LD_LIBRARY_PATH": str(prefix / LIBDIR),
            "LDFLAGS": LINK_FLAGS,
            "XDG_CACHE_HOME": str(self.scratch / "cache"),
        }

    def run_here(self, *command):
        return run(*command, cwd=self.folder, env=self.environment)

    def link(self, module, *arguments):
        flags = self.run_here("pkg-config", "--cflags", "--libs", module).split()
        self.run_here(os.environ["CXX"], "-std=c++20", *arguments, *flags, *LINK_FLAGS.split(), "-o", "program")
        self.run_here("./program")

    def test_buf(self):
        self.run_here(conda_tool("buf"), "generate")
        self.link("krpc", "-Igen", "calculator.cc", *self.folder.glob("gen/*.cc"))

    def test_meson_builds_and_follows_imports(self):
        schema = self.folder / "calculator.proto"
        schema.write_text(schema.read_text() + 'import "shared/units.proto";\n')
        units = self.folder / "shared/units.proto"
        units.parent.mkdir()
        units.write_text(proto())
        recipe = self.folder / "meson.build"
        both = "'calculator.proto', 'shared/units.proto', preserve_path_from: meson.current_source_dir()"
        recipe.write_text(recipe.read_text().replace("'calculator.proto'", both))
        self.run_here("meson", "setup", "build")
        self.run_here("meson", "compile", "-C", "build")
        self.run_here("build/calculator")

        self.assertIn("no work to do", self.run_here("ninja", "-C", "build"))
        units.write_text(proto(body="message AddedLater {}"))
        self.assertIn("calculator.proto", self.run_here("ninja", "-C", "build", "-n", "-v"))

    def test_each_module_of_pkg_config_has_all_that_its_library_needs(self):
        (self.folder / "empty.cc").write_text("int main() {}\n")
        for name in ["compression", "http", "jwt", "kudu_compat", "reflection", "status_http", "testing"]:
            with self.subTest(name):
                whole = f"-Wl,--whole-archive,-lkrpc_{name},--no-whole-archive"
                self.link(f"krpc-{name.replace('_', '-')}", "empty.cc", whole)
