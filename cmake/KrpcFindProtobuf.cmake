# Finds the protobuf that a project's own FindProtobuf.cmake has chosen. Internal.
#
# Kudu and Impala have such modules, which set variables and make no protobuf:: targets. CMake's module cannot stand in
# for theirs: it may find another protobuf, and it would replace their PROTOBUF_GENERATE_CPP.

function(_krpc_has_own_protobuf_module result_var)
  set(${result_var} OFF PARENT_SCOPE)
  foreach(folder IN LISTS CMAKE_MODULE_PATH)
    if(EXISTS "${folder}/FindProtobuf.cmake")
      set(${result_var} ON PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

# Sets `result_var` to the value of the first of the variables that has one.
function(_krpc_first_set result_var)
  set(${result_var} "" PARENT_SCOPE)
  foreach(variable IN LISTS ARGN)
    if(${variable})
      set(${result_var} "${${variable}}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()

# Makes protobuf::libNAME stand for the project's target NAME, or else for the library that its module found.
function(_krpc_import_protobuf_library name prefix include_dir)
  string(TOUPPER "${prefix}" upper)
  _krpc_first_set(library ${prefix}_LIBRARY ${upper}_LIBRARY ${upper}_SHARED_LIBRARY ${upper}_STATIC_LIBRARY)
  if(TARGET ${name})
    # The project has chosen between the static and the shared library, and a program cannot hold both.
    get_target_property(type ${name} TYPE)
    if(type MATCHES "LIBRARY")
      set(library ${name})
    endif()
  endif()
  if(library AND NOT TARGET protobuf::lib${name})
    add_library(protobuf::lib${name} INTERFACE IMPORTED)
    set_target_properties(protobuf::lib${name} PROPERTIES
      INTERFACE_INCLUDE_DIRECTORIES "${include_dir}" INTERFACE_LINK_LIBRARIES "${library}")
  endif()
endfunction()

# Makes protobuf's targets, if the project's module finds a protobuf of at least `version`.
function(_krpc_adopt_projects_protobuf version)
  set(variables Protobuf_INCLUDE_DIR PROTOBUF_INCLUDE_DIR Protobuf_INCLUDE_DIRS PROTOBUF_INCLUDE_DIRS)
  _krpc_first_set(include_dir ${variables})
  if(NOT include_dir)
    find_package(Protobuf MODULE QUIET)
    _krpc_first_set(include_dir ${variables})
  endif()
  if(NOT include_dir AND NOT TARGET protobuf::libprotobuf)
    find_package(Protobuf CONFIG QUIET)
  endif()
  set(header "${include_dir}/google/protobuf/stubs/common.h")
  if(TARGET protobuf::libprotobuf OR NOT EXISTS "${header}")
    return()
  endif()
  file(STRINGS "${header}" number REGEX "^#define GOOGLE_PROTOBUF_VERSION ")
  string(REGEX REPLACE ".* ([0-9]+)([0-9][0-9][0-9])[0-9][0-9][0-9].*" "\\1.\\2" found_version "${number}")
  if(found_version VERSION_LESS version)
    return()
  endif()

  # From release 22 protobuf links Abseil, and only its own config file knows which parts.
  if(found_version VERSION_GREATER_EQUAL 4)
    cmake_path(GET include_dir PARENT_PATH prefix)
    list(PREPEND CMAKE_PREFIX_PATH "${prefix}")
    find_package(Protobuf CONFIG QUIET PATHS "${prefix}" NO_DEFAULT_PATH)
  endif()
  _krpc_import_protobuf_library(protobuf Protobuf "${include_dir}")
  _krpc_import_protobuf_library(protoc Protobuf_PROTOC "${include_dir}")
  _krpc_first_set(protoc Protobuf_PROTOC_EXECUTABLE PROTOBUF_PROTOC_EXECUTABLE)
  if(protoc AND NOT TARGET protobuf::protoc)
    add_executable(protobuf::protoc IMPORTED)
    set_target_properties(protobuf::protoc PROPERTIES IMPORTED_LOCATION "${protoc}")
  endif()
endfunction()
