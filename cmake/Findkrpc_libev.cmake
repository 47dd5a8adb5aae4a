# Finds libev as the target krpc::libev.

include("${CMAKE_CURRENT_LIST_DIR}/KrpcFindLibraries.cmake")
_krpc_find_libraries(libev HEADERS ev.h LIBRARIES ev)
