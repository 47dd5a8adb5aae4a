# Finds libev, which has no CMake or pkg-config file of its own, as the target krpc::libev.

find_path(KRPC_LIBEV_INCLUDE_DIR ev.h PATH_SUFFIXES libev)
find_library(KRPC_LIBEV_LIBRARY ev)
mark_as_advanced(KRPC_LIBEV_INCLUDE_DIR KRPC_LIBEV_LIBRARY)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(krpc_libev REQUIRED_VARS KRPC_LIBEV_LIBRARY KRPC_LIBEV_INCLUDE_DIR)

if(krpc_libev_FOUND AND NOT TARGET krpc::libev)
  add_library(krpc::libev UNKNOWN IMPORTED)
  set_target_properties(krpc::libev PROPERTIES
    IMPORTED_LOCATION "${KRPC_LIBEV_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${KRPC_LIBEV_INCLUDE_DIR}")
endif()
