# The build rule that runs protoc on one file. Internal: see KrpcFunctions.cmake for what users call.

# Sets `plugin_var` to the protoc-gen-krpc that runs on the build machine.
function(_krpc_find_plugin plugin_var)
  if(CMAKE_CROSSCOMPILING OR NOT TARGET krpc::protoc-gen-krpc)
    find_program(KRPC_HOST_PLUGIN protoc-gen-krpc NO_CMAKE_PATH NO_CMAKE_FIND_ROOT_PATH
                 DOC "protoc-gen-krpc for the build machine")
    if(NOT KRPC_HOST_PLUGIN)
      message(FATAL_ERROR "KRPC has no protoc-gen-krpc that runs on this machine. Build and install KRPC for this "
                          "machine, and set KRPC_HOST_PLUGIN to the path of its bin/protoc-gen-krpc.")
    endif()
  endif()
  if(NOT KRPC_HOST_PLUGIN)
    set(${plugin_var} "$<TARGET_FILE:krpc::protoc-gen-krpc>" PARENT_SCOPE)
  elseif(IS_ABSOLUTE "${KRPC_HOST_PLUGIN}")
    set(${plugin_var} "${KRPC_HOST_PLUGIN}" PARENT_SCOPE)
  else()
    message(FATAL_ERROR "KRPC_HOST_PLUGIN must be an absolute path, but is \"${KRPC_HOST_PLUGIN}\".")
  endif()
endfunction()

# Adds the rule for ROOT/NAME, and appends the files that it writes under OUT_DIR to `sources_var` and `headers_var`.
# MESSAGES asks for NAME.pb.*, and STUBS for NAME.service.* and NAME.proxy.*. AFTER names imports that the build makes.
# Imports are looked for in IMPORT_DIRS, and then in the include folders that the target property INCLUDES_OF gives.
function(_krpc_add_protoc_rule sources_var headers_var)
  cmake_parse_arguments(PARSE_ARGV 2 rule "MESSAGES;STUBS" "ROOT;NAME;OUT_DIR;INCLUDES_OF" "IMPORT_DIRS;OPTIONS;AFTER")
  get_property(protoc GLOBAL PROPERTY KRPC_PROTOC)
  cmake_path(APPEND rule_ROOT "${rule_NAME}" OUTPUT_VARIABLE proto)
  string(REGEX REPLACE "\\.proto(devel)?$" "" stem "${rule_OUT_DIR}/${rule_NAME}")
  if(NOT DEFINED rule_INCLUDES_OF)
    set(rule_INCLUDES_OF krpc::runtime,INTERFACE_INCLUDE_DIRECTORIES)  # These hold protobuf's own .proto files.
  endif()

  set(kinds "")
  set(plugin "")
  if(rule_MESSAGES)
    list(APPEND kinds pb)
  endif()
  if(rule_STUBS)
    _krpc_find_plugin(plugin)
    list(APPEND kinds service proxy)
  endif()
  set(rule_sources "")
  set(rule_headers "")
  foreach(kind IN LISTS kinds)
    list(APPEND rule_sources "${stem}.${kind}.cc")
    list(APPEND rule_headers "${stem}.${kind}.h")
  endforeach()
  set(possible_headers "${rule_headers}")
  if(rule_OPTIONS MATCHES "mocks")  # Perhaps within a generator expression.
    list(APPEND possible_headers "${stem}.mock.h")
  endif()
  if("mocks" IN_LIST rule_OPTIONS)
    list(APPEND rule_headers "${stem}.mock.h")
  endif()
  set_property(GLOBAL APPEND PROPERTY KRPC_GENERATED_FILES ${rule_sources} ${possible_headers})
  # With Make, CMake notices a changed command by its first output, so that must not depend on the parts.
  set(outputs ${rule_sources} ${rule_headers})
  list(GET rule_sources -1 first_output)
  list(REMOVE_ITEM outputs "${first_output}")

  _krpc_known_dirs(paths "${stem};${proto};${rule_IMPORT_DIRS}")
  if(CMAKE_GENERATOR MATCHES "Make" AND paths MATCHES "[^;]*:[^;]*")
    message(FATAL_ERROR "${CMAKE_MATCH_0} has a colon, which Make cannot take in a path. Use -GNinja, or rename it.")
  endif()

  # CMake 3.25 writes a broken Makefile for a depfile in a sub-folder with a space in its name. And Ninja 1.11
  # misreads some characters in the depfile that CMake gives it, and would generate the file in every build.
  file(RELATIVE_PATH folder "${CMAKE_BINARY_DIR}" "${CMAKE_CURRENT_BINARY_DIR}")
  if((CMAKE_GENERATOR MATCHES "Make" AND folder MATCHES " ") OR paths MATCHES "[&'$]")
    _krpc_follow_imports(imports unused unused "${proto}" "${rule_IMPORT_DIRS}")
  else()
    set(imports DEPFILE "${first_output}.d")
  endif()

  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/KrpcRunProtoc.cmake")
  add_custom_command(
    OUTPUT "${first_output}" ${outputs}
    COMMAND "${CMAKE_COMMAND}" "-DPROTOC=${protoc}" "-DPLUGIN=${plugin}" "-DROOT=${rule_ROOT}" "-DNAME=${rule_NAME}"
            "-DMESSAGES=${rule_MESSAGES}" "-DOPTIONS=${rule_OPTIONS}" "-DIMPORT_DIRS=${rule_IMPORT_DIRS}"
            "-DINCLUDE_DIRS=$<TARGET_PROPERTY:${rule_INCLUDES_OF}>" "-DOUT_DIR=${rule_OUT_DIR}"
            "-DHEADERS=${possible_headers}" "-DOUTPUT=${first_output}" -P "${script}"
    DEPENDS "${proto}" "${protoc}" ${plugin} "${script}" ${rule_AFTER} ${imports}
    COMMENT "Generating C++ for ${rule_NAME}"
    VERBATIM)
  if(rule_MESSAGES AND rule_STUBS)
    # protoc gives the same names to file-local objects in each file, and its warnings are not the user's to mend.
    set_property(SOURCE "${stem}.pb.cc" PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
    set_property(SOURCE "${stem}.pb.cc" APPEND PROPERTY COMPILE_OPTIONS -w)
  endif()
  set(${sources_var} ${${sources_var}} ${rule_sources} PARENT_SCOPE)
  set(${headers_var} ${${headers_var}} ${rule_headers} PARENT_SCOPE)
endfunction()

# Compiles the messages of ROOT/NAME into `target`, without stubs. Their header is found by `scope` (PUBLIC or PRIVATE)
# as NAME with .pb.h, under the target's KRPC_GENERATED_DIR.
function(_krpc_target_messages target scope root name)
  set(out_dir "${CMAKE_CURRENT_BINARY_DIR}/${target}.krpc")
  set(sources "")
  set(headers "")
  _krpc_add_protoc_rule(sources headers MESSAGES ROOT "${root}" NAME "${name}" OUT_DIR "${out_dir}"
                        IMPORT_DIRS "${root}")
  target_sources(${target} PRIVATE ${sources} ${headers})
  target_include_directories(${target} SYSTEM ${scope} "$<BUILD_INTERFACE:${out_dir}>")
  set_target_properties(${target} PROPERTIES KRPC_GENERATED_DIR "${out_dir}")
  _krpc_note_schema(${target} "${root}/${name}" "${name}")
endfunction()
