# Finds LZ4 and Zstandard, as the target krpc::codecs.

include("${CMAKE_CURRENT_LIST_DIR}/KrpcFindLibraries.cmake")
_krpc_find_libraries(codecs HEADERS lz4.h zstd.h LIBRARIES lz4 zstd)
