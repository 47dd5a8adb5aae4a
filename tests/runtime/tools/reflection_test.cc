#include <gmock/gmock.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/duration.pb.h>
#include <krpc/health.h>
#include <krpc/health/health.proxy.h>
#include <krpc/reflection.h>
#include <krpc/reflection/reflection.proxy.h>

#include "support/fixture.h"

namespace krpc::test {
namespace {

class ReflectionTest : public RpcTest {
 protected:
  void Serve(ReflectionOptions reflection, HealthOptions health = {}) {
    server_ = NewServer();
    AddReflectionService(*server_, std::move(reflection));
    AddHealthService(*server_, std::move(health));
    ASSERT_TRUE(Succeeded(server_->Start("127.0.0.1:0")));
  }

  Result<reflection::GetSchemaResponse> SchemaFor(const std::string& user) {
    client_options_.user = user;
    const std::unique_ptr<Client> client = NewClient();
    return reflection::ReflectionServiceProxy(*client, server_->address()).GetSchema({});
  }

  Result<health::CheckResponse> Check(const std::string& service) {
    health::CheckRequest request;
    request.set_service(service);
    const std::unique_ptr<Client> client = NewClient();
    return health::HealthServiceProxy(*client, server_->address()).Check(request);
  }
};

TEST_F(ReflectionTest, GivesWhatIsServedAndNoOtherFileOfTheProgram) {
  Serve({});
  const Result<reflection::GetSchemaResponse> schema = SchemaFor("anyone");
  ASSERT_TRUE(Succeeded(schema));
  EXPECT_THAT(schema->services(), testing::ElementsAre("krpc.health.HealthService", "krpc.reflection.ReflectionService",
                                                       "krpc.test.TestService"));
  google::protobuf::DescriptorPool pool;
  for (const std::string& bytes : schema->files()) {
    google::protobuf::FileDescriptorProto file;
    ASSERT_TRUE(file.ParseFromString(bytes));
    EXPECT_NE(pool.BuildFile(file), nullptr) << file.name();
  }
  EXPECT_NE(pool.FindMethodByName("krpc.test.TestService.Echo"), nullptr);
  EXPECT_EQ(pool.FindFileByName("krpc/wire.proto"), nullptr);
}

TEST_F(ReflectionTest, GivesNoTypeByNameUnlessAServiceCanCarryAnAny) {
  Serve({});
  const std::unique_ptr<Client> client = NewClient();
  const reflection::ReflectionServiceProxy proxy(*client, server_->address());
  reflection::GetSchemaRequest request;
  request.add_types(std::string(google::protobuf::Duration::descriptor()->full_name()));
  const Result<reflection::GetSchemaResponse> schema = proxy.GetSchema(request);
  ASSERT_TRUE(Succeeded(schema));
  EXPECT_EQ(schema->files_size(), SchemaFor("anyone")->files_size());

  request.add_types(std::string(1001, 'x'));
  EXPECT_TRUE(Failed(proxy.GetSchema(request), RpcErrorCode::kApplication, Execution::kRan, "at most 100 types"));
}

TEST_F(ReflectionTest, ItsOwnCheckAndTheServersInterceptorsCoverIt) {
  server_options_.interceptors.emplace_back([](IncomingCall& call) {
    return call.context.remote_user().username() == "banned" ? Status::NotAuthorized("go away") : Status::OK();
  });
  Serve({.authorize = [](const RpcContext& context) { return context.remote_user().username() != "guest"; }});
  EXPECT_TRUE(Succeeded(SchemaFor("operator")));
  EXPECT_TRUE(Failed(SchemaFor("guest"), RpcErrorCode::kUnauthorized, Execution::kNotRun, "schema"));
  EXPECT_TRUE(Failed(SchemaFor("banned"), RpcErrorCode::kUnauthorized, Execution::kNotRun, "go away"));
}

TEST_F(ReflectionTest, HealthIsToldForEachService) {
  Serve({}, {.check = [](const std::string& service) {
          return service == "krpc.test.TestService" ? Status::IOError("disk \xff is full") : Status::OK();
        }});
  EXPECT_TRUE(Check("")->serving());
  const Result<health::CheckResponse> sick = Check("krpc.test.TestService");
  EXPECT_FALSE(sick->serving());
  EXPECT_THAT(sick->reason(), testing::EndsWith(" is full"));
  EXPECT_TRUE(Failed(Check("absent"), RpcErrorCode::kApplication, Execution::kRan, "no service \"absent\""));
}

}  // namespace
}  // namespace krpc::test
