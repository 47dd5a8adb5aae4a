// Eight senders and eight receivers on four nodes, with random schemas, cut connections and stalled consumers.
#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <utility>

#include "exchange/cluster.h"

namespace krpc::test {
namespace {

constexpr size_t kEnds = 8;

// The first column of each row. It sorts as the merge does: by key, then by sender, then in the sender's order.
struct Label {
  static Label Of(const Row& row) {
    Label label;
    std::memcpy(&label, row[0]->data(), sizeof(label));
    return label;
  }
  auto operator<=>(const Label&) const = default;

  int16_t key;
  uint16_t sender;
  uint32_t index;
};

struct Consuming {
  Consuming(Receiver from, size_t rows_before_stall) : receiver(std::move(from)), stall_after(rows_before_stall) {}

  Receiver receiver;
  size_t stall_after;
  Gate stalled{};
  Gate go_on{};
  Rows rows{};
};

class ShuffleTest : public RealTimeExchangeTest, public testing::WithParamInterface<int> {
 protected:
  static std::string NodeOf(size_t end) { return "n" + std::to_string(end / 2); }

  void MakeRows() {
    const std::vector<std::string> all = AllFormats();
    std::vector<std::string> formats = {"L", "s"};
    for (size_t more = 1 + random_() % 4; more > 0; --more) formats.push_back(all[random_() % all.size()]);
    schema_ = SchemaOf(formats);
    for (uint16_t sender = 0; sender < kEnds; ++sender) {
      sent_[sender] = RandomRows(schema_, sender == seed_ % kEnds ? 0 : 100 + random_() % 200, random_);
      Label label{-40, sender, 0};
      for (Row& row : sent_[sender]) {
        if (random_() % 3 == 0) ++label.key;
        row[0] = CellOf(label);
        row[1] = CellOf(label.key);
        ++label.index;
      }
    }
  }

  void AddCuts() {
    for (int i = 0; i < 12; ++i) {
      const std::string from = NodeOf(random_() % kEnds);
      const krpc::testing::Calls calls{.from = from, .skip = random_() % 40, .times = 1};
      cuts_.push_back(i % 2 == 0 ? network_.CutRequests(calls, random_() % 400)
                                 : network_.CutReplies(calls, random_() % 30));
      cuts_.push_back(network_.CutBytes({from}, {}, random_() % 8000));
    }
  }

  std::future<Status> StartSender(size_t number) {
    SenderOptions options{.schema = schema_, .sender = number, .partitioning = partitioning_, .hash_seed = seed_};
    for (size_t i = 0; i < kEnds; ++i) options.destinations.push_back(To(NodeOf(i), static_cast<int>(i)));
    if (partitioning_ == Partitioning::kHash) options.hash_columns = {1, 2};
    options.batch_bytes = 300 + random_() % 2000;
    options.max_batches_in_flight = 1 + random_() % 8;
    options.flush_interval = 2ms;
    options.buffer_bytes = 4000 + random_() % 20'000;
    Sender& sender = senders_.emplace_back(NewSender(options, NodeOf(number)));
    return Spawn([this, &sender, &rows = sent_[number], random = std::mt19937(random_())]() mutable {
      for (size_t first = 0, count = 0; first < rows.size(); first += count) {
        count = random() % 60;
        ArrowArray array = ArrayOf(schema_, Part(rows, first, count), {random() % 9, random() % 9});
        KRPC_RETURN_IF_ERROR(sender.Send(&array));
      }
      return sender.Finish();
    });
  }

  std::future<Status> StartConsumer(size_t number) {
    ReceiverOptions options{.id = {.node = static_cast<int>(number)}, .schema = schema_, .senders = kEnds};
    if (merging_) options.merge_keys = {{1}};
    options.buffer_bytes = 2000 + random_() % 30'000;
    options.max_batch_rows = 20 + random_() % 100;
    consumers_[number] = std::make_unique<Consuming>(NewReceiver(options, NodeOf(number)), random_() % 150);
    return Spawn([&self = *consumers_[number]] {
      for (;;) {
        if (self.rows.size() >= self.stall_after) {
          self.stalled.Open();
          self.go_on.Wait();
        }
        const Result<std::optional<Batch>> next = self.receiver.Next();
        if (!next.ok() || !next->has_value()) {
          self.stalled.Open();
          return next.status();
        }
        Append(self.rows, RowsOf(**next));
      }
    });
  }

  // A consumer stalls until a sender has to wait for it.
  void EndStalls() {
    WaitUntil("every consumer has stalled", [this] {
      for (const auto& consumer : consumers_) {
        const exchange::ReceiverStats stats = consumer->receiver.GetStats();
        const bool felt = stats.calls_deferred_now > 0 || stats.ends_received == kEnds;
        if (consumer->stalled.is_open() && felt) consumer->go_on.Open();
      }
      return std::ranges::all_of(consumers_, [](const auto& consumer) { return consumer->go_on.is_open(); });
    });
  }

  void CheckRows() {
    std::map<Label, size_t> copies;
    std::map<Row, const Consuming*> homes;
    for (const auto& consumer : consumers_) {
      std::array<std::optional<Label>, kEnds> latest;
      for (const Row& row : consumer->rows) {
        const Label label = Label::Of(row);
        ASSERT_TRUE(SameRows({row}, {sent_.at(label.sender).at(label.index)}));
        ASSERT_TRUE(std::exchange(latest[merging_ ? 0 : label.sender], label) < label) << "out of order, or repeated";
        ++copies[label];
        if (partitioning_ != Partitioning::kHash) continue;
        ASSERT_EQ(homes.try_emplace({row[1], row[2]}, consumer.get()).first->second, consumer.get());
      }
    }
    for (const Rows& rows : sent_) {
      for (const Row& row : rows)
        ASSERT_EQ(copies[Label::Of(row)], partitioning_ == Partitioning::kBroadcast ? kEnds : 1);
    }
  }

  const unsigned seed_ = GetParam();
  const bool merging_ = seed_ % 4 == 3;
  const Partitioning partitioning_ = merging_ ? Partitioning::kBroadcast : static_cast<Partitioning>(seed_ % 4);
  std::mt19937 random_{seed_};
  Schema schema_;
  std::array<Rows, kEnds> sent_;
  std::vector<krpc::testing::Rule> cuts_;
  std::deque<Sender> senders_;
  std::array<std::unique_ptr<Consuming>, kEnds> consumers_;
};

TEST_P(ShuffleTest, EachRowArrivesOnceAndInOrder) {
  MakeRows();
  AddCuts();
  std::vector<std::future<Status>> threads;
  for (size_t i = 0; i < kEnds; ++i) {
    threads.push_back(StartSender(i));
    threads.push_back(StartConsumer(i));
  }
  EndStalls();
  for (auto& thread : threads) EXPECT_TRUE(Succeeded(thread.get()));
  CheckRows();

  uint64_t sent = 0;
  uint64_t received = 0;
  for (const Sender& sender : senders_) sent += sender.GetStats().bytes_sent;
  for (const auto& consumer : consumers_) received += consumer->receiver.GetStats().bytes_received;
  EXPECT_EQ(sent, received);
  EXPECT_GE(std::ranges::count_if(cuts_, &krpc::testing::Rule::hits), 8);
}

// Four seeds in a row cover each partitioning, and merging receivers.
INSTANTIATE_TEST_SUITE_P(Seeds, ShuffleTest, testing::Range(0, 6));
INSTANTIATE_TEST_SUITE_P(DISABLED_MoreSeeds, ShuffleTest, testing::Range(6, 66));

}  // namespace
}  // namespace krpc::test
