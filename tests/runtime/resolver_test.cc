#include "support/fixture.h"

namespace krpc::test {
namespace {

using Addresses = std::vector<Address>;

// Gives the answers that the test has left for it, waiting for one if need be.
struct ScriptedResolver final : Resolver {
  Result<Addresses> Resolve(const Address& name) override {
    EXPECT_FALSE(IoThreads::OnIoThread());
    if (name.host() == "throws.invalid") throw std::runtime_error("no directory");
    asked.Push(name);
    return answers.Pop();
  }

  Mailbox<Address> asked;
  Mailbox<Result<Addresses>> answers;
};

class ResolverTest : public RpcTest {
 protected:
  ResolverTest() {
    client_options_.resolver = resolver_;
    client_options_.io_threads = NewIoThreads(1);
    StartServer();
    StartClient("db.invalid:7051");
  }

  const std::shared_ptr<ScriptedResolver> resolver_ = std::make_shared<ScriptedResolver>();
};

TEST_F(ResolverTest, ANameIsResolvedOnceForEachConnection) {
  for (int move = 0; move < 2; ++move) {
    resolver_->answers.Push(Addresses{server_->address()});
    EXPECT_EQ(TextOf(proxy_->Echo(Text("one"))), "one");
    EXPECT_EQ(TextOf(proxy_->Echo(Text("two"))), "two");
    EXPECT_EQ(resolver_->asked.Pop(), Address("db.invalid:7051"));
    EXPECT_EQ(resolver_->asked.size(), 0);

    Call cut_off = proxy_->HoldAsync(Text());
    const CallHandle handle = service_->held.Pop();
    StartServer();  // On another port.
    EXPECT_TRUE(Failed(cut_off.Get(), StatusCode::kNetworkError));
  }
}

TEST_F(ResolverTest, AddressesAreTriedInOrderUntilOneNegotiates) {
  const DeadPort dead;
  const RawServer hangs_up;
  const RawServer silent;
  resolver_->answers.Push(Addresses{dead.address(), hangs_up.address(), silent.address(), server_->address()});
  Call call = proxy_->EchoAsync(Text("found"));
  hangs_up.Accept();
  const RawSocket ignored = silent.Accept();
  ignored.WaitUntilReadable();
  clock_->Advance(client_options_.connect_timeout);
  EXPECT_EQ(TextOf(call.Get()), "found");
}

TEST_F(ResolverTest, FailuresAreReportedAndNotRemembered) {
  const DeadPort dead;
  // The call comes first. One that finds its connection closed already opens another, and so asks again.
  const auto call_with = [this](Result<Addresses> answer) {
    Call call = proxy_->EchoAsync(Text());
    resolver_->answers.Push(std::move(answer));
    return call.Get();
  };
  EXPECT_TRUE(
      Failed(call_with(Status::NotFound("not listed")), StatusCode::kNotFound, Execution::kNotRun, "not listed"));
  EXPECT_TRUE(Failed(call_with(Addresses{}), StatusCode::kNetworkError, Execution::kNotRun, "db.invalid"));
  EXPECT_TRUE(Failed(call_with(Addresses{dead.address()}), StatusCode::kNetworkError, Execution::kNotRun,
                     dead.address().ToString()));
  EXPECT_TRUE(Succeeded(call_with(Addresses{server_->address()})));
}

TEST_F(ResolverTest, AThrowFailsTheCall) {
  TestServiceProxy proxy(*client_, "throws.invalid:1");
  EXPECT_TRUE(Failed(proxy.Echo(Text()), StatusCode::kRuntimeError, Execution::kNotRun, "no directory"));
}

TEST_F(ResolverTest, OneThatHangsHoldsUpNeitherCallsNorDeadlinesNorShutdown) {
  Call impatient = proxy_->EchoAsync(Text(), {.timeout = 1s});
  Call patient = proxy_->EchoAsync(Text(), {.timeout = kNoTimeout});
  resolver_->asked.Pop();
  EXPECT_EQ(TextOf(TestServiceProxy(*client_, server_->address()).Echo(Text("numeric"))), "numeric");

  clock_->Advance(1s);
  EXPECT_TRUE(Failed(impatient.Get(), StatusCode::kTimedOut, Execution::kNotRun));
  clock_->Advance(client_options_.connect_timeout);
  EXPECT_TRUE(Failed(patient.Get(), StatusCode::kTimedOut, Execution::kNotRun, "resolving"));

  Call last = proxy_->EchoAsync(Text());
  resolver_->asked.Pop();
  client_ = nullptr;
  EXPECT_TRUE(Failed(last.Get(), StatusCode::kAborted, Execution::kNotRun));
  for (int late = 0; late < 2; ++late) resolver_->answers.Push(Addresses{server_->address()});
}

}  // namespace
}  // namespace krpc::test
