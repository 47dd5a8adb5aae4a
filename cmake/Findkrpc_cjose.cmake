# Finds cjose and the JSON library that it is built on, as the target krpc::cjose.

include("${CMAKE_CURRENT_LIST_DIR}/KrpcFindLibraries.cmake")
_krpc_find_libraries(cjose HEADERS cjose/cjose.h jansson.h LIBRARIES cjose jansson)
