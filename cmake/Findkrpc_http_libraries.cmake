# Finds what it takes to build krpc::http. Boost.Beast is only headers, so a program that links it needs only the rest.

include(FindPackageHandleStandardArgs)
find_package(krpc_nghttp2 QUIET MODULE)
find_path(KRPC_BEAST_INCLUDE_DIR boost/beast/http/parser.hpp)
mark_as_advanced(KRPC_BEAST_INCLUDE_DIR)
find_package_handle_standard_args(krpc_http_libraries REQUIRED_VARS KRPC_BEAST_INCLUDE_DIR krpc_nghttp2_FOUND)
