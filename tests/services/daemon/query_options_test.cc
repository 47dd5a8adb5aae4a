#include "query/query_options.h"

#include <gtest/gtest.h>

#include "support/checks.h"

namespace krpc::daemon {
namespace {

class QueryOptionsTest : public ::testing::Test {
 protected:
  Status Set(const std::string& name, const std::string& value) {
    catalog::SetOptionPB change;
    change.set_name(name);
    change.set_value(value);
    return SetOption(change, session_);
  }

  QueryOptions Current() const { return *OptionsOf(session_, {.instances_per_host = 3}); }

  SessionPB session_;
};

TEST_F(QueryOptionsTest, ReadsSizesAsPeopleWriteThem) {
  for (const char* text : {"536870912", "512m", "512MB", "512 MiB", "0.5gb", "524288k"}) {
    ASSERT_TRUE(test::Succeeded(Set("memory_limit", text)));
    EXPECT_EQ(Current().memory_limit, uint64_t{512} << 20) << text;
  }
  EXPECT_EQ(session_.options_size(), 1);
}

TEST_F(QueryOptionsTest, ABadValueIsRefusedAndChangesNothing) {
  ASSERT_TRUE(test::Succeeded(Set("memory_limit", "1GB")));
  for (const char* text : {"lots", "-1GB", "1", "1GBs", "nan", "inf", "99999999999TB", "GB"}) {
    EXPECT_TRUE(test::Failed(Set("memory_limit", text), StatusCode::kInvalidArgument, "must be a size")) << text;
  }
  EXPECT_TRUE(test::Failed(Set("instances_per_host", "0"), StatusCode::kInvalidArgument, "from 1 to 256"));
  EXPECT_TRUE(test::Failed(Set("runtime_filters", "maybe"), StatusCode::kInvalidArgument, "true or false"));
  EXPECT_TRUE(test::Failed(Set("mem_limit", "1GB"), StatusCode::kNotFound, "memory_limit"));
  EXPECT_EQ(Current().memory_limit, uint64_t{1} << 30);
}

TEST_F(QueryOptionsTest, ResettingRestoresTheCoordinatorsDefault) {
  ASSERT_TRUE(test::Succeeded(Set("instances_per_host", "8")));
  EXPECT_EQ(Current().instances_per_host, 8);
  ASSERT_TRUE(test::Succeeded(Set("instances_per_host", "")));
  EXPECT_EQ(Current().instances_per_host, 3);
}

TEST_F(QueryOptionsTest, ASessionThatAClientMadeUpIsChecked) {
  OptionPB& option = *session_.add_options();
  option.set_name("instances_per_host");
  option.set_value("4000000000");
  EXPECT_TRUE(test::Failed(OptionsOf(session_, {}), StatusCode::kInvalidArgument, "instances_per_host"));
}

}  // namespace
}  // namespace krpc::daemon
