# Finds GNU libmicrohttpd, as the target krpc::microhttpd.

include("${CMAKE_CURRENT_LIST_DIR}/KrpcFindLibraries.cmake")
_krpc_find_libraries(microhttpd HEADERS microhttpd.h LIBRARIES microhttpd)
