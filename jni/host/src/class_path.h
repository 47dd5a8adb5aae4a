#pragma once

#include <krpc/result.h>

#include <string>
#include <vector>

namespace krpc::jni::internal {

// Expands wildcards, which JNI_CreateJavaVM does not, and libhdfs only in part. An entry of `required` that gives
// nothing is an error. Those of `optional` are dropped, as `hadoop classpath` often names folders that are absent.
Result<std::vector<std::string>> ExpandClassPath(const std::vector<std::string>& required,
                                                 const std::vector<std::string>& optional);

// libhdfs crashes if it cannot load its classes, so one from each of its jars is sought beforehand.
Status CheckClassesOfLibhdfs(const std::vector<std::string>& class_path);

}  // namespace krpc::jni::internal
