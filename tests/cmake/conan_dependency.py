"""Any one of KRPC's dependencies as a Conan package: this machine's files, under the names that ConanCenter uses."""

from pathlib import Path

from conan import ConanFile

# For each package: what it has in include/, the name of its CMake package, and each library with its CMake target.
PACKAGES = {
    "boost": ("boost", "Boost", {}),
    "glog": ("glog", "glog", {"glog": "glog::glog"}),
    "libev": ("ev.h", "libev", {"ev": "libev::libev"}),
    "libnghttp2": ("nghttp2", "libnghttp2", {"nghttp2": "libnghttp2::nghttp2"}),
    "openssl": ("openssl", "OpenSSL", {"crypto": "OpenSSL::Crypto", "ssl": "OpenSSL::SSL"}),
    "protobuf": ("google", "protobuf", {"protobuf": "protobuf::libprotobuf", "protoc": "protobuf::libprotoc"}),
    "zlib": ("zlib.h", "ZLIB", {"z": "ZLIB::ZLIB"}),
}


class Dependency(ConanFile):
    package_type = "static-library"  # As ConanCenter's are by default, which decides what Conan passes on.

    def package(self):
        headers, _, libraries = PACKAGES[self.name]
        files = {f"include/{headers}": f"/usr/include/{headers}"}
        for name in libraries:
            files[f"lib/lib{name}.so"] = next(Path("/usr/lib").glob(f"*/lib{name}.so"))
        if self.name == "protobuf":
            files["bin/protoc"] = "/usr/bin/protoc"
        for name, original in files.items():
            link = Path(self.package_folder, name)
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(original)

    def package_info(self):
        _, cmake_package, libraries = PACKAGES[self.name]
        self.cpp_info.set_property("cmake_file_name", cmake_package)
        if self.name == "protobuf":  # It has a FindProtobuf.cmake too, which KRPC takes for the project's own.
            self.cpp_info.set_property("cmake_find_mode", "both")
            self.cpp_info.set_property("cmake_module_file_name", "Protobuf")
        earlier = []
        for name, target in libraries.items():
            part = self.cpp_info.components[name] if len(libraries) > 1 else self.cpp_info
            part.set_property("cmake_target_name", target)
            part.libs = [name]
            part.requires = earlier
            earlier = [name]
