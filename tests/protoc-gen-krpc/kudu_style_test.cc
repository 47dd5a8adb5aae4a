// A service class as Kudu's and Impala's users write one.
#include <gtest/gtest.h>
#include <kudu/rpc/response_callback.h>
#include <kudu/rpc/rpc_context.h>

#include <functional>
#include <future>
#include <memory>

#include "data_stream_service.proxy.h"
#include "data_stream_service.service.h"
#include "served.h"

namespace impala {

// NOLINTBEGIN(modernize-use-override): the style under test.
class DataStreamService : public DataStreamServiceIf {
 public:
  virtual bool Authorize(const google::protobuf::Message* request, google::protobuf::Message*, kudu::rpc::RpcContext*) {
    return static_cast<const TransmitDataRequestPB*>(request)->has_sender_id();
  }

  virtual void TransmitData(const TransmitDataRequestPB* request, TransmitDataResponsePB* response,
                            kudu::rpc::RpcContext* context) {
    response->set_acknowledged_sender_id(request->sender_id());
    context->RespondSuccess();
  }
};
// NOLINTEND(modernize-use-override)

TEST(KuduStyle, ServesAndAuthorizes) {
  Served<DataStreamService> served;
  const DataStreamServiceProxy proxy(served.client, served.server.address());
  TransmitDataRequestPB request;
  TransmitDataResponsePB response;
  krpc::RpcController refused;
  EXPECT_FALSE(proxy.TransmitData(request, &response, &refused).ok());
  EXPECT_FALSE(response.has_acknowledged_sender_id());

  request.set_sender_id(7);
  krpc::RpcController allowed;
  ASSERT_TRUE(proxy.TransmitData(request, &response, &allowed).ok());
  EXPECT_EQ(response.acknowledged_sender_id(), 7);
  EXPECT_STREQ(DataStreamServiceIf::static_service_name(), "impala.DataStreamService");
}

// Impala deduces the type of the method, and Kudu puts it in a std::function. Neither can take an overloaded one.
TEST(KuduStyle, AProxysMethodsHaveAddresses) {
  Served<DataStreamService> served;
  DataStreamServiceProxy proxy(served.client, served.server.address());
  TransmitDataRequestPB request;
  request.set_sender_id(7);
  TransmitDataResponsePB response;
  krpc::RpcController controller;
  const auto blocking = &DataStreamServiceProxy::TransmitData;
  ASSERT_TRUE((proxy.*blocking)(request, &response, &controller).ok());
  EXPECT_EQ(response.acknowledged_sender_id(), 7);

  const std::function<void(DataStreamServiceProxy*, const TransmitDataRequestPB&, TransmitDataResponsePB*,
                           kudu::rpc::RpcController*, const kudu::rpc::ResponseCallback&)>
      async = &DataStreamServiceProxy::TransmitDataAsync;
  request.set_sender_id(8);
  controller.Reset();
  const auto done = std::make_shared<std::promise<void>>();
  async(&proxy, request, &response, &controller, [done] { done->set_value(); });
  done->get_future().wait();
  EXPECT_EQ(response.acknowledged_sender_id(), 8);
}

}  // namespace impala
