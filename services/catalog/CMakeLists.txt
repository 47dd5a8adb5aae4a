# The natives are here as well as in libfesupport.so, because a host registers its own copy.
set(fesupport "${PROJECT_SOURCE_DIR}/jni/fesupport")

krpc_add_service_library(catalog
  PROTOS
    krpc/catalog/catalog_service.proto
    krpc/catalog/frontend.proto
    krpc/catalog/internal/hosting.proto
    krpc/catalog/internal/plan.proto
    krpc/catalog/objects.proto
    krpc/catalog/requests.proto
  SOURCES
    src/catalog/attempts.cc
    src/catalog/change_log.cc
    src/catalog/class_path.cc
    src/catalog/client.cc
    src/catalog/frontend.cc
    src/catalog/frontend_core.cc
    src/catalog/service.cc
    "${fesupport}/natives.cc"
  PUBLIC krpc::common)
target_include_directories(krpc_catalog PRIVATE "${fesupport}")
target_link_libraries(krpc_catalog PUBLIC krpc::jni)
add_dependencies(krpc_catalog krpc_fe)
