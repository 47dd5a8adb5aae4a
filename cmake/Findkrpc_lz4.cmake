# Finds LZ4, as the target krpc::lz4.

include("${CMAKE_CURRENT_LIST_DIR}/KrpcFindLibraries.cmake")
_krpc_find_libraries(lz4 HEADERS lz4.h LIBRARIES lz4)
