# What `cmake --install` lays out. Every path in it is relative, so the tree can be moved.

include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/krpc")
set(pkg_config_dir "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
get_target_property(KRPC_RUNTIME_TYPE krpc_runtime TYPE)

# Libraries and programs.
set(libraries runtime reflection kudu_headers kudu_compat kudu_pb_util)
foreach(part IN ITEMS "testing;runtime/testing" "jwt;runtime/jwt" "http;runtime/http"
                      "compression;runtime/compression" "status_http;runtime/status_http" "jni;jni/host")
  list(POP_FRONT part name)
  if(TARGET krpc_${name})
    list(APPEND libraries ${name})
    install(DIRECTORY ${part}/include/ TYPE INCLUDE)
  endif()
endforeach()
get_property(services GLOBAL PROPERTY KRPC_SERVICE_LIBRARIES)
foreach(name IN LISTS services)
  list(APPEND libraries ${name})
  install(DIRECTORY services/${name}/include/ services/${name}/proto/
                    "$<TARGET_PROPERTY:krpc_${name},KRPC_GENERATED_DIR>/"
          TYPE INCLUDE OPTIONAL FILES_MATCHING PATTERN "*.h" PATTERN "*.proto")
endforeach()
foreach(name IN LISTS libraries)
  set_target_properties(krpc_${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS krpc_${name} EXPORT krpc INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
  get_target_property(type krpc_${name} TYPE)
  if(type STREQUAL "SHARED_LIBRARY")
    set_target_properties(krpc_${name} PROPERTIES SOVERSION ${PROJECT_VERSION})  # No two releases share an ABI.
    set_property(TARGET krpc_${name} APPEND PROPERTY INSTALL_RPATH "$ORIGIN")
  endif()
endforeach()
if(TARGET krpc_protoc_gen_krpc)
  install(TARGETS krpc_protoc_gen_krpc EXPORT krpc)
  # So that it, like the tools below, finds a protobuf that is outside the system's folders.
  set_target_properties(krpc_protoc_gen_krpc PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()
file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
foreach(tool IN ITEMS krpc_command krpc_probe_server)
  if(TARGET ${tool})
    install(TARGETS ${tool})
    set_target_properties(${tool} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    if(KRPC_RUNTIME_TYPE STREQUAL "SHARED_LIBRARY")
      set_property(TARGET ${tool} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
    endif()
  endif()
endforeach()

# Headers, and each .proto file beside its .pb.h.
install(DIRECTORY runtime/include/ runtime/kudu_compat/include/ runtime/kudu_compat/proto/
                  runtime/reflection/include/ runtime/reflection/proto/
                  "$<TARGET_PROPERTY:krpc_reflection,KRPC_GENERATED_DIR>/"
                  "$<TARGET_PROPERTY:krpc_kudu_compat,KRPC_GENERATED_DIR>/"
                  "$<TARGET_PROPERTY:krpc_kudu_pb_util,KRPC_GENERATED_DIR>/"
        TYPE INCLUDE FILES_MATCHING PATTERN "*.h" PATTERN "*.proto")
# For other languages and tools. Its C++ classes stay private to the runtime.
install(FILES runtime/proto/krpc/wire.proto DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/krpc")

# The CMake package. A project that asks for one release builds with any later one.
install(EXPORT krpc NAMESPACE krpc:: FILE krpcTargets.cmake DESTINATION "${package_dir}")
configure_package_config_file(cmake/project/krpcConfig.cmake.in package/krpcConfig.cmake
  INSTALL_DESTINATION "${package_dir}" PATH_VARS CMAKE_INSTALL_INCLUDEDIR
  NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(package/krpcConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
file(GLOB modules CONFIGURE_DEPENDS cmake/*.cmake)
install(FILES ${modules} "${PROJECT_BINARY_DIR}/package/krpcConfig.cmake"
              "${PROJECT_BINARY_DIR}/package/krpcConfigVersion.cmake"
        DESTINATION "${package_dir}")

# The Bazel module, which finds the rest through pkg-config's files, two folders up.
install(DIRECTORY cmake/bazel/ DESTINATION "${CMAKE_INSTALL_LIBDIR}/bazel/krpc")

# pkg-config. Users of a static runtime must link its private libraries too, even without --static.
block()
  set(requires ${KRPC_PUBLIC_PC_MODULES})
  set(libs ${KRPC_PUBLIC_PC_LIBS})
  if(KRPC_RUNTIME_TYPE STREQUAL "STATIC_LIBRARY")
    list(APPEND requires ${KRPC_PRIVATE_PC_MODULES})
    list(APPEND libs ${KRPC_PRIVATE_PC_LIBS})
  endif()
  list(JOIN requires ", " requires)
  list(JOIN libs " " libs)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig"
             OUTPUT_VARIABLE pc_to_prefix)
  foreach(dir IN ITEMS BINDIR LIBDIR INCLUDEDIR)
    set(pc_${dir} "\${prefix}")
    cmake_path(APPEND pc_${dir} "${CMAKE_INSTALL_${dir}}")
  endforeach()
  configure_file(cmake/project/krpc.pc.in package/krpc.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/package/krpc.pc" DESTINATION "${pkg_config_dir}")

  # Each other library of the RPC part, and what it links beside the runtime.
  foreach(part IN ITEMS reflection testing "kudu_compat;-lkrpc_kudu_pb_util" "http;-lkrpc_reflection -lnghttp2 -lz"
                        "compression;-llz4 -lzstd" "jwt;-lcjose -ljansson" "status_http;-lmicrohttpd")
    list(POP_FRONT part name)
    if(TARGET krpc_${name})
      string(REPLACE "_" "-" module "krpc-${name}")
      configure_file(cmake/project/krpc-part.pc.in package/${module}.pc @ONLY)
      install(FILES "${PROJECT_BINARY_DIR}/package/${module}.pc" DESTINATION "${pkg_config_dir}")
    endif()
  endforeach()
endblock()
