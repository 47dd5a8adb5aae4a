# Fails if a file under ROOT, the runtime's src/, includes a layer that its own may not know.
# Usage: cmake -DROOT=FOLDER -P KrpcLayers.cmake
cmake_minimum_required(VERSION 3.25)

set(base_knows base)
set(io_knows ${base_knows} io)
set(call_knows ${io_knows} call)
set(security_knows ${call_knows} security)
set(client_knows ${security_knows} client)
set(server_knows ${security_knows} server)
set(wire_knows ${client_knows} server wire)
set(testing_knows ${client_knows} testing)
# Kudu's headers are generated into krpc/. Its tokens are in the same file, and belong to no wire.
list(APPEND security_knows krpc)
list(APPEND wire_knows krpc)

file(GLOB_RECURSE files RELATIVE "${ROOT}" "${ROOT}/*.h" "${ROOT}/*.cc")
list(FILTER files INCLUDE REGEX "/")
foreach(file IN LISTS files)
  string(REGEX MATCH "^[^/]+" layer "${file}")
  file(STRINGS "${ROOT}/${file}" includes REGEX "^#include \"")
  foreach(include IN LISTS includes)
    string(REGEX REPLACE "^#include \"([^/\"]*).*" "\\1" included "${include}")
    if(NOT included IN_LIST ${layer}_knows)
      message(SEND_ERROR "${file} has ${include}, but ${layer}/ may know only: ${${layer}_knows}")
    endif()
  endforeach()
endforeach()
