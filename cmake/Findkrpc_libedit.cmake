# Finds libedit, as the target krpc::libedit.

include("${CMAKE_CURRENT_LIST_DIR}/KrpcFindLibraries.cmake")
_krpc_find_libraries(libedit HEADERS histedit.h LIBRARIES edit)
