# The body of a find module for C libraries that have no CMake package of their own.

include(FindPackageHandleStandardArgs)

# Sets krpc_NAME_FOUND, and makes the target krpc::NAME. The cache variables KRPC_*_INCLUDE_DIR and KRPC_*_LIBRARY say
# where each header and library is.
function(_krpc_find_libraries name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;LIBRARIES")
  set(variables "")
  set(folders "")
  set(libraries "")
  foreach(header IN LISTS arg_HEADERS)
    cmake_path(GET header STEM stem)
    string(TOUPPER "KRPC_${stem}_INCLUDE_DIR" variable)
    find_path(${variable} ${header} PATH_SUFFIXES ${name})
    list(APPEND variables ${variable})
    list(APPEND folders "${${variable}}")
  endforeach()
  foreach(library IN LISTS arg_LIBRARIES)
    string(TOUPPER "KRPC_${library}_LIBRARY" variable)
    find_library(${variable} ${library})
    list(APPEND variables ${variable})
    list(APPEND libraries "${${variable}}")
  endforeach()
  mark_as_advanced(${variables})

  find_package_handle_standard_args(krpc_${name} REQUIRED_VARS ${variables})
  if(krpc_${name}_FOUND AND NOT TARGET krpc::${name})
    add_library(krpc::${name} INTERFACE IMPORTED)
    set_target_properties(krpc::${name} PROPERTIES
      INTERFACE_INCLUDE_DIRECTORIES "${folders}"
      INTERFACE_LINK_LIBRARIES "${libraries}")
  endif()
  return(PROPAGATE krpc_${name}_FOUND)
endfunction()
