// A receiver, and a sender that is driven by hand.
#include <utility>

#include "batch/codec.h"
#include "common/wire.h"
#include "exchange/cluster.h"

namespace krpc::test {
namespace {

// Its one batch is the strings "one" and "two".
class HandSender {
 public:
  static constexpr uint64_t kCharge = 12 + 6 + 1024 + 64;

  HandSender(exchange::DataStreamServiceProxy proxy, int node) : proxy_(std::move(proxy)) {
    const auto encoded = exchange::internal::Encoder().Encode(BatchOf(SchemaOf({"u"}), {{"one"}, {"two"}}), false);
    header = encoded.header;
    body = encoded.sidecars.at(0).view();
    channel.set_node(node);
    channel.set_sender_token(1);
  }

  Status Poll(const std::vector<uint64_t>& wanted_credit = {}) {
    exchange::TransmitDataRequestPB request;
    *request.mutable_channel() = channel;
    request.add_column_formats("u");
    for (const uint64_t boundary : wanted_credit) request.add_wanted_credit(boundary);
    const exchange::StreamResponsePB response = proxy_.TransmitData(request).value();
    channel.set_manager_token(response.manager_token());
    return common::FromProto(response.status());
  }

  Status Send(uint64_t sequence = 0) {
    exchange::TransmitDataRequestPB request;
    *request.mutable_channel() = channel;
    *request.mutable_batch() = header;
    request.set_sequence(sequence);
    const Sidecar sidecars[] = {Sidecar::FromString(body)};
    return common::FromProto(proxy_.TransmitData(request, {.sidecars = sidecars})->status());
  }

  Status End(uint64_t batches, uint64_t rows, uint64_t charge) {
    exchange::EndDataStreamRequestPB request;
    *request.mutable_channel() = channel;
    request.mutable_totals()->set_batches(batches);
    request.mutable_totals()->set_rows(rows);
    request.mutable_totals()->set_charge(charge);
    return common::FromProto(proxy_.EndDataStream(request)->status());
  }

  exchange::ChannelPB channel;
  exchange::BatchHeaderPB header;
  std::string body;  // Three offsets, and the text from byte 16.

 private:
  exchange::DataStreamServiceProxy proxy_;
};

using WireTest = ExchangeTest;

TEST_F(WireTest, BatchesMayArriveTwiceAndOutOfOrder) {
  Receiver receiver = NewReceiver({.schema = SchemaOf({"u"})});
  HandSender sender(NewProxy(), 0);
  ASSERT_TRUE(Succeeded(sender.Poll()));
  for (const int sequence : {2, 2, 0, 1, 0}) {
    sender.body[16] = static_cast<char>('0' + sequence);
    ASSERT_TRUE(Succeeded(sender.Send(sequence)));
  }
  for (int i = 0; i < 2; ++i) ASSERT_TRUE(Succeeded(sender.End(3, 6, 3 * HandSender::kCharge)));
  ASSERT_TRUE(Succeeded(sender.Send(1)));
  EXPECT_TRUE(SameRows(DrainRows(receiver), {{"0ne"}, {"two"}, {"1ne"}, {"two"}, {"2ne"}, {"two"}}));
  EXPECT_EQ(receiver.GetStats().batches_received, 3);
  EXPECT_EQ(receiver.GetStats().duplicate_batches, 3);
  EXPECT_EQ(receiver.GetStats().ends_received, 1);
}

TEST_F(WireTest, MalformedCallIsAnErrorToBothEnds) {
  constexpr uint64_t kCharge = HandSender::kCharge;
  // Each gets an open channel, on which batch 0 is then sent.
  const std::pair<const char*, void (*)(HandSender&)> flaws[] = {
      {"offsets do not run", [](HandSender& s) { s.body[11] = 0x7f; }},
      {"offsets do not run", [](HandSender& s) { s.body[0] = 1; }},
      {"offsets decrease", [](HandSender& s) { s.body[4] = 100; }},
      {"offset is negative", [](HandSender& s) { s.body[3] = '\x80'; }},
      {"not UTF-8", [](HandSender& s) { s.body[16] = '\xff'; }},
      {"its sidecars have 16", [](HandSender& s) { s.body.resize(16); }},
      {"claims 0 rows", [](HandSender& s) { s.header.set_rows(0); }},
      {"offsets take 12 bytes", [](HandSender& s) { s.header.set_rows(1000); }},
      {"does not list the buffers", [](HandSender& s) { s.header.add_buffer_bytes(0); }},
      {"damaged",
       [](HandSender& s) {
         for (const int size : {0, 0, 5}) s.header.add_compressed_bytes(size);
       }},
      {"max_batch_bytes",
       [](HandSender& s) {
         s.header.set_buffer_bytes(2, 1 << 30);
         for (const int size : {0, 0, 5}) s.header.add_compressed_bytes(size);
       }},
      {"only 2 senders, which are numbered from 0", [](HandSender& s) { s.channel.set_sender(UINT32_MAX); }},
      {"did not open", [](HandSender& s) { s.channel.set_sender(1); }},
      {"without credit",
       [](HandSender& s) {
         for (int i = 1; i < 3; ++i) std::ignore = s.Send(i);
       }},
      {"after its end", [](HandSender& s) { std::ignore = s.End(0, 0, 0); }},
      {"request for credit", [](HandSender& s) { std::ignore = s.Poll({0}); }},
      {"request for credit",
       [](HandSender& s) {
         std::ignore = s.Poll({5, 5});
       }},
      {"request for credit",
       [](HandSender& s) {
         std::ignore = s.Poll({100'000, 100'001});
       }},
      {"max_batch_bytes",
       [](HandSender& s) {
         std::ignore = s.Poll({0, UINT64_MAX});
       }},
      {"but 0 batches", [](HandSender& s) { std::ignore = s.End(1, 2, kCharge); }},
      {"3 rows",
       [](HandSender& s) {
         std::ignore = s.Send();
         std::ignore = s.End(1, 3, kCharge);
       }},
      {"and 7 bytes",
       [](HandSender& s) {
         std::ignore = s.Send();
         std::ignore = s.End(1, 2, 7);
       }},
      {"arrived in order", [](HandSender& s) {
         std::ignore = s.Send(1);
         std::ignore = s.End(0, 0, 0);
       }}};
  int node = 0;
  for (const auto& [words, spoil] : flaws) {
    Receiver receiver =
        NewReceiver({.id = {.node = ++node}, .schema = SchemaOf({"u"}), .senders = 2, .buffer_bytes = 10 * kCharge});
    HandSender sender(NewProxy(), node);
    ASSERT_TRUE(Succeeded(sender.Poll()));
    spoil(sender);
    const Status answer = sender.Send();
    ASSERT_NE(answer.ToString().find(words), std::string::npos) << answer.ToString() << " lacks " << words;
    EXPECT_TRUE(Failed(Drain(receiver), answer.code(), words));
  }
}

TEST_F(WireTest, BatchForAnUnknownReceiverIsRefusedAndNotHeld) {
  HandSender sender(NewProxy(), 0);
  EXPECT_TRUE(Failed(sender.Send(), StatusCode::kInvalidArgument, "never opened"));
  EXPECT_TRUE(Failed(sender.End(0, 0, 0), StatusCode::kInvalidArgument, "never opened"));
  EXPECT_EQ(streams("b").GetStats().early_senders + streams("b").GetStats().closed_receivers, 0);
}

}  // namespace
}  // namespace krpc::test
