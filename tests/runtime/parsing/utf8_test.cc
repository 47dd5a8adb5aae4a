#include "lite_shapes.pb.h"
#include "support/fixture.h"
#include "words.proxy.h"
#include "words.service.h"

namespace krpc::test {
namespace {

constexpr int kDetails = 100;

class WordsService final : public WordServiceIf {
 public:
  void Answer(const Words* request, Words* response, RpcContext* context) override {
    response->set_text(request->raw());
    context->RespondSuccess();
  }
  void Fail(const Words* request, Words* response, RpcContext* context) override {
    response->set_text(request->raw());
    context->RespondApplicationError(kDetails, "asked to fail", *response);
  }
};

class Utf8Test : public RpcTest {
 protected:
  Utf8Test() {
    server_ = NewServer();
    server_->AddService(std::make_shared<WordsService>(), {.dispatch = Dispatch::kWorkers, .threads = 1});
    EXPECT_TRUE(Succeeded(server_->Start("127.0.0.1:0")));
    StartClient(server_->address());
  }

  WordServiceProxy proxy() { return {*client_, server_->address()}; }
};

TEST_F(Utf8Test, ARequestIsRefusedWithTheFieldsName) {
  // Latin-1, an overlong form, a surrogate, and a code above U+10FFFF.
  for (const char* text : {"caf\xe9", "\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80"}) {
    Words request;
    request.add_nested()->set_text(text);
    EXPECT_TRUE(Failed(proxy().Answer(request), RpcErrorCode::kInvalidRequest, Execution::kNotRun,
                       "krpc.test.Words.text is not valid UTF-8"));
  }
  Words request;
  (*request.mutable_counts())["\xff"] = 1;
  EXPECT_TRUE(Failed(proxy().Answer(request), RpcErrorCode::kInvalidRequest, Execution::kNotRun, "CountsEntry.key"));

  request.Clear();
  request.set_text("caf\xc3\xa9 \x01 \xc2\x80 \xf0\x9f\x8e\x89");
  request.add_nested()->set_raw("\xff");
  EXPECT_TRUE(Succeeded(proxy().Answer(request)));
}

TEST_F(Utf8Test, AResponseAndAnErrorsDetailsNameTheFieldToo) {
  Words request;
  request.set_raw("caf\xe9");
  EXPECT_TRUE(Failed(proxy().Answer(request), StatusCode::kIOError, Execution::kRan, "Words.text is not valid UTF-8"));
  const Status failure = proxy().Fail(request).status();
  ASSERT_NE(failure.remote_error(), nullptr);
  Words details;
  EXPECT_TRUE(Failed(failure.remote_error()->GetDetails(kDetails, &details), StatusCode::kCorruption,
                     "Words.text is not valid UTF-8"));
}

TEST_F(Utf8Test, ALiteMessageNamesTheLikelyCause) {
  Words request;
  request.set_raw("caf\xe9");
  const Status failure = proxy().Fail(request).status();
  ASSERT_NE(failure.remote_error(), nullptr);
  LiteShapes details;
  EXPECT_TRUE(Failed(failure.remote_error()->GetDetails(kDetails, &details), StatusCode::kCorruption, "UTF-8"));
}

TEST_F(Utf8Test, APeerCannotFillTheLogWithBadStrings) {
  const RawSocket peer = RawSocket::Negotiated(server_->address());
  testing::internal::CaptureStderr();
  for (int id = 0; id < 50; ++id) {
    peer.Send(Frame(Field(3, id) + Field(6, Field(1, "krpc.test.WordService") + Field(2, "Answer")), Field(3, "\xff")));
    EXPECT_EQ(peer.ReceiveFrame().error_code(), static_cast<int>(RpcErrorCode::kInvalidRequest));
  }
  EXPECT_LT(std::ranges::count(testing::internal::GetCapturedStderr(), '\n'), 10);
}

}  // namespace
}  // namespace krpc::test
