cmake_minimum_required(VERSION 3.25)
project(prices CXX)
find_package(krpc REQUIRED)
include(GNUInstallDirs)

krpc_add_library(prices PROTOS proto/shop/prices.proto IMPORT_DIRS proto)

install(TARGETS prices EXPORT prices INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY proto/ "$<TARGET_PROPERTY:prices,KRPC_GENERATED_DIR>/" TYPE INCLUDE
        FILES_MATCHING PATTERN "*.proto" PATTERN "*.h")
install(EXPORT prices NAMESPACE shop:: FILE pricesTargets.cmake DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/prices")
install(FILES pricesConfig.cmake DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/prices")
