# Finds nghttp2 and zlib, as the target krpc::nghttp2.

include("${CMAKE_CURRENT_LIST_DIR}/KrpcFindLibraries.cmake")
_krpc_find_libraries(nghttp2 HEADERS nghttp2/nghttp2.h zlib.h LIBRARIES nghttp2 z)
