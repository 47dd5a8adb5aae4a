"""Several copies of KRPC's libraries in one process. The project is compiled with strict warnings, as errors."""

import os

from support import LINK_FLAGS, SOURCE_DIR, ProjectTest, run

STRICT = """-Werror -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wold-style-cast -Wundef
    -Wnon-virtual-dtor -Woverloaded-virtual -Wcast-qual -Wsuggest-override -Wzero-as-null-pointer-constant"""


class PluginsTest(ProjectTest):
    def test_two_plugins_use_kudus_options_reflection_and_health(self):
        project = self.new_project(SOURCE_DIR / "tests/cmake/plugins")
        project.configure(CMAKE_CXX_FLAGS=" ".join(STRICT.split()), CMAKE_MODULE_LINKER_FLAGS=LINK_FLAGS)
        project.build()
        # Two copies of each variable are what is being tested.
        options = os.environ.get("ASAN_OPTIONS", "") + ":detect_odr_violation=0"
        for scope in "local", "global":
            with self.subTest(scope):
                command = "./plugin_host", scope, "red", "blue"
                output = run(*command, cwd=project.binary, env=os.environ | {"ASAN_OPTIONS": options})
                self.assertEqual(output, "IsRed 1 1\nIsBlue 1 1\n")
