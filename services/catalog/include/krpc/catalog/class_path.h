#pragma once

#include <string>

namespace krpc::catalog {

// The entry for JvmOptions::class_path that the catalog and the front end need: the jars in ../lib/krpc/fe from this
// program's folder, as in a build or an installation. A program that lives elsewhere names "PREFIX/lib/krpc/fe/*".
std::string ClassPathBesideProgram();

}  // namespace krpc::catalog
