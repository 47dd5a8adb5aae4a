add_library(krpc_jni
  src/arguments.cc
  src/class_path.cc
  src/exceptions.cc
  src/jvm.cc
  src/messages.cc
  src/methods.cc
  src/metrics.cc
  src/natives.cc
  src/plan.cc
  src/reflection.cc
  src/start_environment.cc
  src/trial.cc
  src/vm.cc)
add_library(krpc::jni ALIAS krpc_jni)
krpc_own_target(krpc_jni)
target_include_directories(krpc_jni
  PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
  PRIVATE "${PROJECT_SOURCE_DIR}/runtime/src")
target_link_libraries(krpc_jni PUBLIC krpc::runtime PRIVATE $<BUILD_INTERFACE:krpc::jdk> glog::glog ${CMAKE_DL_LIBS})
set_target_properties(krpc_jni PROPERTIES
  CXX_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

if(KRPC_BUILD_LIBHDFS)
  add_subdirectory(libhdfs)
endif()
