# The libraries that the runtime uses. KRPC's build, the installed package and the pkg-config file all read this list.

macro(_krpc_list_dependencies)
  _krpc_dependency(PUBLIC protobuf::libprotobuf PACKAGE Protobuf VERSION 3.21 DEBIAN libprotobuf-dev PC_MODULE protobuf)
  _krpc_dependency(PUBLIC Threads::Threads PACKAGE Threads DEBIAN libc6-dev PC_LIBS -pthread)
  _krpc_dependency(PRIVATE glog::glog PACKAGE glog DEBIAN libgoogle-glog-dev PC_MODULE libglog)
  _krpc_dependency(PRIVATE krpc::libev PACKAGE krpc_libev DEBIAN libev-dev PC_LIBS -lev)
  _krpc_dependency(PRIVATE OpenSSL::SSL PACKAGE OpenSSL VERSION 3.0 DEBIAN libssl-dev PC_MODULE openssl)
  if(KRPC_WITH_KERBEROS)
    _krpc_dependency(PRIVATE krpc::kerberos PACKAGE krpc_kerberos DEBIAN "libsasl2-dev libkrb5-dev"
                     PC_LIBS -lsasl2 -lgssapi_krb5)
  endif()
endmacro()

# Finds each library, unless the project already has its target. Sets `error_var` to a message if any is missing, and:
#   KRPC_PUBLIC_LIBRARIES, KRPC_PRIVATE_LIBRARIES      targets to link
#   KRPC_{PUBLIC,PRIVATE}_PC_{MODULES,LIBS}            the same in pkg-config's terms
#   KRPC_{PUBLIC,PRIVATE}_DEBIAN                       and in Debian's
# PUBLIC_ONLY is for users of a shared runtime, who do not link its private libraries.
function(_krpc_find_dependencies error_var)
  cmake_parse_arguments(PARSE_ARGV 1 find "PUBLIC_ONLY" "" "")
  list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  set(results KRPC_PUBLIC_LIBRARIES KRPC_PUBLIC_PC_MODULES KRPC_PUBLIC_PC_LIBS KRPC_PUBLIC_DEBIAN
              KRPC_PRIVATE_LIBRARIES KRPC_PRIVATE_PC_MODULES KRPC_PRIVATE_PC_LIBS KRPC_PRIVATE_DEBIAN)
  foreach(result IN LISTS results ITEMS krpc_missing)
    set(${result} "")
  endforeach()

  _krpc_list_dependencies()
  _krpc_find_protoc(protoc)
  if(NOT protoc)
    list(APPEND krpc_missing "protoc (on Debian: protobuf-compiler, or set KRPC_HOST_PROTOC)")
  endif()

  set(${error_var} "")
  if(krpc_missing)
    list(JOIN krpc_missing "\n  " krpc_missing)
    set(${error_var} "KRPC needs these, and did not find them:\n  ${krpc_missing}")
  endif()
  return(PROPAGATE ${error_var} ${results})
endfunction()

function(_krpc_dependency scope target)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "PACKAGE;VERSION;DEBIAN;PC_MODULE" "PC_LIBS")
  if(find_PUBLIC_ONLY AND scope STREQUAL "PRIVATE")
    return()
  endif()
  # A library's own config file knows what it links in turn, as protobuf's does Abseil; a find module may not.
  if(NOT TARGET ${target} AND arg_PACKAGE STREQUAL "Protobuf")
    find_package(Protobuf CONFIG QUIET)
  endif()
  if(NOT TARGET ${target})
    find_package(${arg_PACKAGE} ${arg_VERSION} QUIET)
    if(NOT ${arg_PACKAGE}_FOUND OR NOT TARGET ${target})
      string(REGEX REPLACE "^krpc_" "" name "${arg_PACKAGE}")
      string(JOIN " >= " name ${name} ${arg_VERSION})
      list(APPEND krpc_missing "${name} (on Debian: ${arg_DEBIAN})")
    endif()
  endif()
  list(APPEND KRPC_${scope}_LIBRARIES ${target})
  list(APPEND KRPC_${scope}_PC_MODULES ${arg_PC_MODULE})
  list(APPEND KRPC_${scope}_PC_LIBS ${arg_PC_LIBS})
  string(REPLACE " " ";" packages "${arg_DEBIAN}")
  list(APPEND KRPC_${scope}_DEBIAN ${packages})
  return(PROPAGATE krpc_missing KRPC_${scope}_LIBRARIES KRPC_${scope}_PC_MODULES KRPC_${scope}_PC_LIBS
                   KRPC_${scope}_DEBIAN)
endfunction()

# Chooses the protoc that runs during the build. The choice is kept in a global property, because an imported
# protobuf::protoc is not visible from a parent project's folders.
function(_krpc_find_protoc protoc_var)
  set(protoc "")
  if(CMAKE_CROSSCOMPILING)
    find_program(KRPC_HOST_PROTOC protoc NO_CMAKE_PATH NO_CMAKE_FIND_ROOT_PATH DOC "protoc for the build machine")
  endif()
  if(KRPC_HOST_PROTOC)
    set(protoc "${KRPC_HOST_PROTOC}")
  elseif(TARGET protobuf::protoc AND NOT CMAKE_CROSSCOMPILING)
    get_target_property(imported protobuf::protoc IMPORTED)
    if(imported)
      get_target_property(protoc protobuf::protoc LOCATION)
    else()
      set(protoc "$<TARGET_FILE:protobuf::protoc>")
    endif()
  elseif(NOT CMAKE_CROSSCOMPILING)
    find_program(Protobuf_PROTOC_EXECUTABLE protoc)
    set(protoc "${Protobuf_PROTOC_EXECUTABLE}")
  endif()
  set_property(GLOBAL PROPERTY KRPC_PROTOC "${protoc}")
  set(${protoc_var} "${protoc}" PARENT_SCOPE)
endfunction()
