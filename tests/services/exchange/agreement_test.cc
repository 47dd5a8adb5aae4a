// Shuffles that would split a key or deadlock are refused when their channels open.
#include <utility>

#include "exchange/cluster.h"

namespace krpc::test {
namespace {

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

  const Schema schema_ = SchemaOf({"l", "l", "i", "u", "U", "z"});
  int node_ = 0;
};

TEST_F(AgreementTest, SendersThatWouldSplitAKeyFailBeforeAnyRowIsSent) {
  const std::pair<const char*, void (*)(SenderOptions&)> differences[] = {
      {"hash_seed", [](SenderOptions& o) { o.hash_seed = 1; }},
      {"hash_columns", [](SenderOptions& o) { o.hash_columns = {2}; }},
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
  for (const auto& [one, other] : {std::pair<size_t, size_t>{0, 1}, {3, 4}}) {
    SenderOptions first = Hashing(0);
    SenderOptions second = Hashing(1);
    first.hash_columns = {one};
    second.hash_columns = {other};
    ExpectToEndWell(first, second);
  }
  // As in a join that spreads its most common keys apart from the rest.
  SenderOptions broadcasting = Hashing(1);
  broadcasting.partitioning = Partitioning::kBroadcast;
  broadcasting.hash_columns.clear();
  ExpectToEndWell(Hashing(0), broadcasting);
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
