include(CMakeFindDependencyMacro)
find_dependency(krpc)
include("${CMAKE_CURRENT_LIST_DIR}/pricesTargets.cmake")
