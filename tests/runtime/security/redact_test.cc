#include <gtest/gtest.h>
#include <krpc/redact.h>

#include "secrets.pb.h"

namespace krpc::test {
namespace {

TEST(RedactTest, MarkedFieldsAreLeftOutAtAnyDepth) {
  Login login;
  login.set_user("ann\n");
  login.set_password("secret");
  login.add_others()->set_password("secret");
  login.add_others();
  login.mutable_hidden()->set_user("secret");
  login.mutable_packed()->set_value("secret");
  login.mutable_unknown_fields()->AddLengthDelimited(99, "secret");
  EXPECT_EQ(RedactedText(login),
            R"(user: "ann\n" password: <redacted> others { password: <redacted> } others { } hidden: <redacted> )"
            "packed { value: <redacted> }");
}

}  // namespace
}  // namespace krpc::test
