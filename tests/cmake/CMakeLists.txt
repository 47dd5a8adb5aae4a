krpc_label_folder(outside)
set(KRPC_CONDA_TOOLS /usr CACHE PATH "A prefix whose bin/ has buf, Conan, and Bazel 7 with its Java")
set(environment
  "KRPC_BUILD_DIR=${PROJECT_BINARY_DIR}"
  "KRPC_CMAKE=${CMAKE_COMMAND}"
  "KRPC_CONDA_TOOLS=${KRPC_CONDA_TOOLS}"
  "KRPC_LIBDIR=${CMAKE_INSTALL_LIBDIR}"
  "KRPC_SANITIZE=${KRPC_SANITIZE}"
  "KRPC_LINK_FLAGS=${CMAKE_EXE_LINKER_FLAGS}"
  "CXX=${CMAKE_CXX_COMPILER}")

foreach(name IN ITEMS bazel build_systems conan debian dev docs functions libraries package plugins regeneration subproject)
  add_test(NAME cmake_${name}_test COMMAND Python3::Interpreter -B -m unittest -v ${name}_test
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(cmake_${name}_test PROPERTIES ENVIRONMENT "${environment}")
endforeach()
set_tests_properties(cmake_bazel_test cmake_build_systems_test cmake_conan_test cmake_debian_test cmake_subproject_test
  PROPERTIES LABELS full)
# These compile, on every core.
set_tests_properties(cmake_conan_test cmake_package_test cmake_plugins_test cmake_subproject_test
  PROPERTIES PROCESSORS 2 TIMEOUT 1800)

# The tests build these as outside projects. They are added here only so that clang-tidy knows how to compile them.
add_subdirectory(consumer EXCLUDE_FROM_ALL)
add_subdirectory(plugins EXCLUDE_FROM_ALL)
