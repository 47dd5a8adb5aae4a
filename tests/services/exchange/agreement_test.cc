// Shuffles that would split a key or deadlock are refused when their channels open.
#include <utility>

#include "exchange/cluster.h"

namespace krpc::test {
namespace {

SenderOptions Unhashed(SenderOptions options, Partitioning partitioning) {
  options.partitioning = partitioning;
  options.hash_columns.clear();
  return options;
}

// Two senders, and receivers with one id in "b" and "c".
class AgreementTest : public ExchangeTest {
 protected:
  SenderOptions Hashing(size_t sender) {
    return {.schema = schema_,
            .sender = sender,
            .destinations = {To("b", node_), To("c", node_)},
            .partitioning = Partitioning::kHash,
            .hash_columns = {0}};
  }

  Receiver ReceiverIn(const std::string& name, std::vector<exchange::SortKey> merge_keys = {}) {
    return NewReceiver({.id = {.node = node_}, .schema = schema_, .senders = 2, .merge_keys = std::move(merge_keys)},
                       name);
  }

  void ExpectToEndWell(const SenderOptions& first, const SenderOptions& second) {
    Receiver receivers[] = {ReceiverIn("b"), ReceiverIn("c")};
    for (const SenderOptions& options : {first, second}) EXPECT_TRUE(Succeeded(NewSender(options).Finish()));
    for (Receiver& receiver : receivers) EXPECT_TRUE(Succeeded(Drain(receiver)));
    ++node_;
  }

  const Schema schema_ = SchemaOf({"l", "l"});
  int node_ = 0;
};

TEST_F(AgreementTest, SendersThatWouldSplitAKeyFailBeforeAnyRowIsSent) {
  const std::pair<const char*, void (*)(SenderOptions&)> differences[] = {
      {"hash_seed", [](SenderOptions& o) { o.hash_seed = 1; }},
      {"hash_columns", [](SenderOptions& o) { o.hash_columns = {1}; }},
      {"kBroadcast", [](SenderOptions& o) { o = Unhashed(o, Partitioning::kBroadcast); }},
      {"kRoundRobin", [](SenderOptions& o) { o = Unhashed(o, Partitioning::kRoundRobin); }},
      {"hash_columns", [](SenderOptions& o) { o.hash_columns.push_back(1); }},
      {"destinations", [](SenderOptions& o) { std::swap(o.destinations[0], o.destinations[1]); }},
      {"destinations", [](SenderOptions& o) { o.destinations.pop_back(); }},
      {"other receivers", [](SenderOptions& o) { o.destinations[1].receiver.node += 100; }}};
  for (const auto& [words, spoil] : differences) {
    Receiver receivers[] = {ReceiverIn("b"), ReceiverIn("c")};
    SenderOptions different = Hashing(1);
    spoil(different);
    Sender senders[] = {NewSender(Hashing(0)), NewSender(different)};
    for (Receiver& receiver : receivers) EXPECT_TRUE(Failed(Drain(receiver), StatusCode::kInvalidArgument, words));
    for (Sender& sender : senders) EXPECT_TRUE(Failed(sender.Finish(), StatusCode::kInvalidArgument, words));
    ++node_;
  }
}

TEST_F(AgreementTest, DifferencesThatSplitNoKeyAreAllowed) {
  ExpectToEndWell(Unhashed(Hashing(0), Partitioning::kBroadcast), Unhashed(Hashing(1), Partitioning::kRoundRobin));

  Receiver only = ReceiverIn("b");
  for (SenderOptions options : {Hashing(0), Unhashed(Hashing(1), Partitioning::kBroadcast)}) {
    options.destinations.pop_back();
    EXPECT_TRUE(Succeeded(NewSender(options).Finish()));
  }
  EXPECT_TRUE(Succeeded(Drain(only)));
}

TEST_F(AgreementTest, SenderThatHashesIsRefusedAfterOneThatBroadcastsToo) {
  Receiver receivers[] = {ReceiverIn("b"), ReceiverIn("c")};
  ASSERT_TRUE(Succeeded(NewSender(Unhashed(Hashing(0), Partitioning::kBroadcast)).Finish()));
  EXPECT_TRUE(Failed(NewSender(Hashing(1)).Finish(), StatusCode::kInvalidArgument, "kHash for sender 1"));
  for (Receiver& receiver : receivers) EXPECT_TRUE(Failed(Drain(receiver), StatusCode::kInvalidArgument));
}

TEST_F(AgreementTest, SenderOfTheFirstReleaseSaysNothingAndIsAdmitted) {
  Receiver receivers[] = {ReceiverIn("b"), ReceiverIn("c")};
  ASSERT_TRUE(Succeeded(NewSender(Hashing(0)).Finish()));
  exchange::TransmitDataRequestPB request;
  request.mutable_channel()->set_sender(1);
  request.mutable_channel()->set_sender_token(1);
  for (size_t i = 0; i < schema_.size(); ++i) request.add_column_formats(schema_.field(i).format);
  const exchange::StreamResponsePB response = NewProxy().TransmitData(request).value();
  EXPECT_EQ(response.state(), exchange::StreamResponsePB::OPEN);
  EXPECT_FALSE(response.has_status());
}

TEST_F(AgreementTest, ShuffleIntoMergesIsRefusedAtOnceWithTheCure) {
  for (const Partitioning partitioning : {Partitioning::kHash, Partitioning::kRoundRobin}) {
    SenderOptions options = Hashing(0);
    options.partitioning = partitioning;
    if (partitioning != Partitioning::kHash) options.hash_columns.clear();
    Receiver early = ReceiverIn("b", {{1}});
    const Status refusal = NewSender(options).Finish();
    Receiver late = ReceiverIn("c", {{1}});
    for (const Status& status : {refusal, Drain(early), Drain(late)}) {
      EXPECT_TRUE(Failed(status, StatusCode::kInvalidArgument, "sort after the shuffle"));
    }
    ++node_;
  }
}

TEST_F(AgreementTest, MergesOfOneSenderCannotDeadlockAndAreAllowed) {
  Receiver receivers[] = {NewReceiver({.merge_keys = {{0}}}, "b"), NewReceiver({.merge_keys = {{0}}}, "c")};
  Sender sender =
      NewSender({.destinations = {To("b"), To("c")}, .partitioning = Partitioning::kHash, .hash_columns = {0}});
  ASSERT_TRUE(Succeeded(SendCounting(sender, 1, 100)));
  EXPECT_EQ(DrainNumbers(receivers[0]).size() + DrainNumbers(receivers[1]).size(), 100);
}

}  // namespace
}  // namespace krpc::test
