// A process can have one JVM. So each suite runs in a child process, as does each test of a suite named Start*.
#include <glog/logging.h>

#include <iostream>

#include "support.h"

namespace {

// One for each process. GoogleTest applies the user's filter only while it runs, so that is tried in a child.
std::vector<std::string> Filters() {
  const krpc::test::Ending listing = krpc::test::RunInChild([] {
    GTEST_FLAG_SET(list_tests, true);
    std::ignore = RUN_ALL_TESTS();
  });
  std::vector<std::string> filters;
  std::istringstream words(listing.output);
  std::string suite;
  for (std::string word; words >> word;) {
    if (word.ends_with('.')) {
      suite = word;
    } else if (suite.starts_with("Start") || filters.empty() || !filters.back().starts_with(suite)) {
      filters.push_back(suite + word);
    } else {
      filters.back().append(":").append(suite).append(word);
    }
  }
  return filters;
}

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  FLAGS_logtostderr = true;
  google::InitGoogleLogging(argv[0]);
  for (const char* variable :
       {"CLASSPATH", "HADOOP_CONF_DIR", "HADOOP_HOME", "JAVA_TOOL_OPTIONS", "LIBHDFS_OPTS", "_JAVA_OPTIONS"}) {
    unsetenv(variable);
  }
  const std::vector<std::string> filters = Filters();
  size_t failures = 0;
  for (const std::string& filter : filters) {
    const krpc::test::Ending ending = krpc::test::RunInChild([&] {
      GTEST_FLAG_SET(filter, filter);
      std::ignore = RUN_ALL_TESTS();
    });
    // A JVM can end its process with status 0.
    const bool passed = ending.clean() && ending.output.find("[  PASSED  ]") != std::string::npos;
    if (!passed) ++failures;
    std::cout << (passed ? "passed " : ending.output + "FAILED ") << filter << std::endl;
  }
  std::cout << failures << " of " << filters.size() << " processes failed\n";
  return failures == 0 && !filters.empty() ? 0 : 1;
}
