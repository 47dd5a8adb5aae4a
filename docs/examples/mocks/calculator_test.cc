// Tests code that calls a service, with the classes that --krpc_opt=mocks writes.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <krpc/server.h>

#include <cstdint>
#include <memory>

#include "calculator.mock.h"

namespace {

using testing::_;
using testing::Property;
using testing::Return;

// The code under test.
krpc::Task<int64_t> DoubleOrZero(demo::CalculatorServiceProxy calculator, int64_t value) {
  demo::AddRequest request;
  request.set_x(value);
  request.set_y(value);
  const krpc::Result<demo::AddResponse> reply = co_await calculator.AddAsync(request);
  co_return reply.ok() ? reply->sum() : 0;
}

demo::AddResponse Sum(int64_t sum) {
  demo::AddResponse response;
  response.set_sum(sum);
  return response;
}

TEST(DoubleOrZero, GivesTheSumOrZero) {
  demo::MockCalculatorServiceProxy mock;
  EXPECT_CALL(mock, Add(Property(&demo::AddRequest::x, 4), _))
      .WillOnce(Return(Sum(8)))
      .WillOnce(Return(krpc::Status::NetworkError("connection reset")));
  EXPECT_EQ(krpc::SyncWait(DoubleOrZero(mock.proxy(), 4)), 8);
  EXPECT_EQ(krpc::SyncWait(DoubleOrZero(mock.proxy(), 4)), 0);
}

TEST(Calculator, AnswersOutOfOrder) {
  demo::MockCalculatorServiceProxy mock;
  const auto slow = krpc::MockAnswer<demo::AddResponse>::Later();
  EXPECT_CALL(mock, Add).WillOnce(Return(slow)).WillOnce(Return(Sum(2)));
  krpc::PendingCall<demo::AddResponse> first = mock.proxy().AddAsync({});
  EXPECT_EQ(mock.proxy().Add({})->sum(), 2);
  slow.Respond(Sum(1));
  EXPECT_EQ(first.Get()->sum(), 1);
}

TEST(DoubleOrZero, GivesZeroWhenTheServerIsBusy) {
  const auto service = std::make_shared<demo::MockCalculatorServiceIf>();
  EXPECT_CALL(*service, Add).WillOnce([](const demo::AddRequest*, demo::AddResponse*, krpc::RpcContext* context) {
    context->RespondRpcFailure(krpc::RpcErrorCode::kServerTooBusy, krpc::Status::ServiceUnavailable("full"));
  });
  krpc::Server server;
  server.AddService(service);
  ASSERT_TRUE(server.Start("127.0.0.1:0").ok());
  krpc::Client client;
  EXPECT_EQ(krpc::SyncWait(DoubleOrZero({client, server.address()}, 4)), 0);
}

}  // namespace
