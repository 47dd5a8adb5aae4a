set(CMAKE_CXX_VISIBILITY_PRESET hidden)

krpc_add_library(money PROTOS schema/shop/money.v1.proto IMPORT_DIRS schema OPTIONS dllexport_decl=MONEY_EXPORT)
target_compile_definitions(money PUBLIC "MONEY_EXPORT=__attribute__((visibility(\"default\")))")
