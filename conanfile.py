"""The Conan package of the plugin and the RPC libraries. See docs/rpc/build-systems.md."""

import re
from pathlib import Path

from conan import ConanFile
from conan.errors import ConanInvalidConfiguration
from conan.tools.build import check_min_cppstd
from conan.tools.cmake import CMake, CMakeDeps, CMakeToolchain, cmake_layout

required_conan_version = ">=2.4"


class Krpc(ConanFile):
    name = "krpc"
    description = "RPC for protobuf services, wire-compatible with Apache Kudu"
    package_type = "static-library"
    settings = "os", "arch", "compiler", "build_type"
    options = {"with_http": [True, False]}
    default_options = {"with_http": False, "boost/*:header_only": True}
    exports_sources = "CMakeLists.txt", "cmake/*", "protoc-gen-krpc/*", "runtime/*"

    def set_version(self):
        header = Path(self.recipe_folder, "runtime/include/krpc/version.h").read_text()
        self.version = ".".join(re.findall(r"#define KRPC_VERSION_(?:MAJOR|MINOR|PATCH) (\d+)", header))

    def requirements(self):
        # KRPC's headers include protobuf's, and work only with the release that wrote the .pb.h files among them.
        self.requires("protobuf/[>=3.21.12 <8]", transitive_headers=True, package_id_mode="patch_mode")
        self.requires("glog/[>=0.6 <1]")
        self.requires("openssl/[>=3 <4]")
        # find_package(krpc) knows the C libraries by their headers, so a user must get those too.
        self.requires("libev/[>=4.33 <5]", transitive_headers=True)
        if self.options.with_http:
            self.requires("libnghttp2/[>=1.52 <2]", transitive_headers=True)
            self.requires("zlib/[>=1.2.11 <2]", transitive_headers=True)
            self.requires("boost/[>=1.74 <2]", libs=False, visible=False)

    def build_requirements(self):
        self.tool_requires("protobuf/<host_version>")

    def validate(self):
        if self.settings.os != "Linux":
            raise ConanInvalidConfiguration("KRPC runs only on Linux.")
        check_min_cppstd(self, 20)

    def layout(self):
        cmake_layout(self)

    def generate(self):
        CMakeDeps(self).generate()
        toolchain = CMakeToolchain(self)
        # Left to itself, the build would take up whichever optional libraries this machine has.
        for part in ["ADMISSION", "COMPRESSION", "CONTROL", "EXCHANGE", "JNI", "JWT", "STATUS_HTTP", "TOOLS"]:
            toolchain.cache_variables[f"KRPC_BUILD_{part}"] = False
        toolchain.cache_variables["KRPC_WITH_KERBEROS"] = False
        toolchain.cache_variables["KRPC_BUILD_HTTP"] = bool(self.options.with_http)
        toolchain.generate()

    def build(self):
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def package(self):
        CMake(self).install()

    def package_info(self):
        # KRPC's own CMake package has krpc_add_library and the plugin's target, which a generated one would lack.
        self.cpp_info.set_property("cmake_find_mode", "none")
        self.cpp_info.builddirs = ["lib/cmake/krpc"]
