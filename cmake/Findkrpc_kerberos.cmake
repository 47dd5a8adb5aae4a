# Finds Cyrus SASL and MIT Kerberos's GSS-API, together, as the target krpc::kerberos.

include("${CMAKE_CURRENT_LIST_DIR}/KrpcFindLibraries.cmake")
_krpc_find_libraries(kerberos HEADERS sasl/sasl.h gssapi/gssapi_ext.h LIBRARIES sasl2 gssapi_krb5)
