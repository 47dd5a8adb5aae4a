// Hosts a JVM, with the classes of jni/Compat.java from $COMPAT_JAR, and the catalog's.
#include <gtest/gtest.h>
#include <krpc/catalog/class_path.h>
#include <krpc/catalog/frontend.h>
#include <krpc/catalog/service.h>
#include <krpc/client.h>
#include <krpc/daemon/sql_service.proxy.h>
#include <krpc/jni/jvm.h>
#include <krpc/server.h>

#include <chrono>
#include <cstdlib>

#include "store.pb.h"

namespace compat::java {

krpc::Result<Entry> Twice(const Entry& request) {
  if (request.text().empty()) return krpc::Status::NotFound("there is no text");
  Entry response;
  response.set_text(request.text() + request.text());
  return response;
}

void CallEachWay(const krpc::jni::Jvm& jvm) {
  const krpc::Result<krpc::jni::JavaClass> type = jvm.FindClass("compat.Compat");
  ASSERT_TRUE((type->RegisterNative<Entry, Entry>("inCpp", Twice).ok()));
  krpc::jni::Method<Entry, Entry> call_back;
  krpc::jni::Method<Entry, Entry> fail;
  ASSERT_TRUE(type->Bind({{"callBack", &call_back}, {"fail", &fail}}).ok());
  Entry text;
  text.set_text("é");
  EXPECT_TRUE(call_back(text)->text() == "éé");
  EXPECT_TRUE(call_back({}).status().code() == krpc::Status::NotFound("").code());
  EXPECT_TRUE(fail({}).status().message().find("two words") != std::string::npos);

  krpc::jni::Method<Entry, Entry> kept;
  ASSERT_TRUE(type->New(text)->Bind({{"kept", &kept}}).ok());
  EXPECT_TRUE(kept({})->text() == "é");
}

// It opens no metastore, which takes many seconds. state_test.py does.
void UseTheCatalog(const krpc::jni::Jvm& jvm) {
  krpc::Server server;
  EXPECT_FALSE(
      krpc::catalog::AddCatalogService(server, jvm, {.state_dir = "state", .metastore_uri = "thrift://127.0.0.1:1"})
          .ok());
  ASSERT_TRUE(server.Start("127.0.0.1:0").ok());
  krpc::Client client;
  const auto frontend = krpc::catalog::Frontend::Start(jvm, client, server.address());
  krpc::catalog::Session session;
  const krpc::Result<krpc::catalog::TextResultPB> result = (*frontend)->Execute("CREATE TABEL t", session);
  EXPECT_TRUE(result.status().code() == krpc::Status::InvalidArgument("").code());

  krpc::catalog::CatalogClient catalog(client, server.address(), krpc::catalog::CatalogClientOptions{});
  catalog.SetAddress(server.address());
  EXPECT_FALSE(catalog.UpdateCatalog({}).ok());
}

TEST(Java, IsHosted) {
  const krpc::jni::JvmOptions options{
      .class_path = {std::getenv("COMPAT_JAR"), krpc::catalog::ClassPathBesideProgram()},
      .jvm_args = "-XX:TieredStopAtLevel=1 '-Dcompat.words=two words'",
      .java_home = "",
      .libhdfs = "",
      .use_libhdfs = false,
      .start_timeout = std::chrono::seconds(100)};
  const krpc::Result<krpc::jni::Jvm> jvm = krpc::jni::Jvm::Start(options);
  ASSERT_TRUE(jvm.ok()) << jvm.status();
  EXPECT_TRUE(jvm->Metrics().ok() && krpc::jni::Jvm::Adopt(jvm->java_vm())->creator() == jvm->creator());
  CallEachWay(*jvm);
  UseTheCatalog(*jvm);
}

TEST(SqlService, HasItsMethods) {
  krpc::Client client;
  const krpc::daemon::SqlServiceProxy proxy(client, "unix:@krpc-compat-unserved");
  EXPECT_FALSE(proxy.Submit({}).ok() || proxy.Fetch({}).ok() || proxy.Watch({}).ok() || proxy.Cancel({}).ok() ||
               proxy.Close({}).ok());
}

}  // namespace compat::java
