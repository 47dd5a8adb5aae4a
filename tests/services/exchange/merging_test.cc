// The merging receiver, against a plain sort.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "exchange/cluster.h"

namespace krpc::test {
namespace {

using exchange::SortKey;
using MergingTest = ExchangeTest;

double FloatIn(const std::string& bytes) {
  const auto read = [&bytes](auto value) {
    std::memcpy(&value, bytes.data(), sizeof(value));
    return value;
  };
  if (bytes.size() > 2) return bytes.size() == 8 ? read(0.0) : read(0.0F);
  const int half = read(uint16_t{});
  const int exponent = half >> 10 & 31;
  const int fraction = half & 1023;
  double magnitude = std::ldexp(exponent == 0 ? 2 * fraction : 1024 + fraction, exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return half >> 15 != 0 ? -magnitude : magnitude;
}

bool ValueIsLess(const std::string& format, std::string left, std::string right) {
  if (format == "e" || format == "f" || format == "g") {
    return !std::isnan(FloatIn(left)) && (std::isnan(FloatIn(right)) || FloatIn(left) < FloatIn(right));
  }
  if (std::string_view("buUzZw").find(format[0]) != std::string_view::npos) return left < right;
  for (std::string* number : {&left, &right}) {
    std::ranges::reverse(*number);
    if (std::isupper(format[0]) == 0) number->front() ^= '\x80';  // It is signed.
  }
  return left < right;
}

void SortRows(Rows& rows, const Schema& schema, const std::vector<SortKey>& keys) {
  std::stable_sort(rows.begin(), rows.end(), [&](const Row& left, const Row& right) {
    for (const SortKey& key : keys) {
      const Cell& a = left[key.column];
      const Cell& b = right[key.column];
      if (a.has_value() != b.has_value()) return a.has_value() != key.nulls_first;
      if (!a) continue;
      if (ValueIsLess(schema.field(key.column).format, *a, *b)) return !key.descending;
      if (ValueIsLess(schema.field(key.column).format, *b, *a)) return key.descending;
    }
    return false;
  });
}

// Few values, so that there are ties. They differ in one byte, so that each part of a wide one decides some order.
std::vector<Cell> KeyValues(const std::string& format, std::mt19937& random) {
  if (format == "g") {
    return {{},
            CellOf(0.0),
            CellOf(-0.0),
            CellOf(-1.5),
            CellOf(-2.0),
            CellOf(3.0),
            CellOf<double>(NAN),
            CellOf<double>(-NAN),
            CellOf<double>(INFINITY),
            CellOf<double>(-INFINITY)};
  }
  std::vector<Cell> values(1);
  while (values.size() < 8) {
    const Cell value = RandomRows(SchemaOf({format}), 1, random)[0][0];
    if (!value) continue;
    values.push_back(value);
    if (value->size() > 1 && format != "u" && format != "U") (*values.emplace_back(value))[random() % 2] ^= '\x80';
  }
  return values;
}

TEST_F(MergingTest, GivesWhatAStableSortDoesForEachTypeOfKey) {
  std::vector<std::string> formats = AllFormats();
  std::erase_if(formats, [](const std::string& format) { return format == "tiD" || format == "tin"; });
  std::mt19937 random(5);
  int node = 0;
  for (const std::string& format : formats) {
    const std::string& other = formats[random() % formats.size()];
    SCOPED_TRACE(testing::Message() << format << " and " << other);
    const Schema schema = SchemaOf({other, "i", format});
    const std::vector<SortKey> keys = {{2, node % 2 == 0, node % 4 < 2}, {0, random() % 2 == 0, random() % 2 == 0}};
    const std::vector<Cell> firsts = KeyValues(format, random);
    const std::vector<Cell> seconds = KeyValues(other, random);
    Receiver receiver =
        NewReceiver({.id = {.node = ++node}, .schema = schema, .senders = 5, .merge_keys = keys, .max_batch_rows = 9});
    Rows all;
    int serial = 0;
    for (size_t number = 0; number < 5; ++number) {
      Rows rows(number == 2 ? 0 : random() % 40);
      for (Row& row : rows) row = {seconds[random() % 4], CellOf(++serial), firsts[random() % firsts.size()]};
      SortRows(rows, schema, keys);
      Append(all, rows);
      Sender sender =
          NewSender({.schema = schema, .sender = number, .destinations = {To("b", node)}, .batch_bytes = 50});
      ASSERT_TRUE(Succeeded(sender.Send(BatchOf(schema, rows))));
      ASSERT_TRUE(Succeeded(sender.Finish()));
    }
    SortRows(all, schema, keys);
    EXPECT_TRUE(SameRows(DrainRows(receiver), all));
  }
}

// The greatest number has the rank of a sender that has ended, and the batches are longer than a window of ranks.
TEST_F(MergingTest, LongRunsAndExtremesMergeForAnyNumberOfSenders) {
  std::mt19937 random(6);
  for (const int senders : {1, 2, 3, 7}) {
    Receiver receiver =
        NewReceiver({.id = {.node = senders}, .senders = size_t(senders), .merge_keys = {{0}}, .max_batch_rows = 700});
    std::vector<Numbers> sent(senders, {INT64_MIN});
    for (int64_t number = 0; number < 3000; ++number) {
      Numbers& own = sent[random() % senders];
      own.insert(own.end(), random() % 50 == 0 ? 20 : 1, number);
    }
    Numbers all;
    for (size_t number = 0; number < sent.size(); ++number) {
      if (number % 2 == 0) sent[number].push_back(INT64_MAX);
      all.insert(all.end(), sent[number].begin(), sent[number].end());
      Sender sender = NewSender({.sender = number, .destinations = {To("b", senders)}, .batch_bytes = 1000});
      ASSERT_TRUE(Succeeded(sender.Send(BatchOf(sent[number]))));
      ASSERT_TRUE(Succeeded(sender.Finish()));
    }
    std::ranges::sort(all);
    EXPECT_EQ(DrainNumbers(receiver), all);
  }
}

TEST_F(MergingTest, UnsortedRowsFailBothEnds) {
  int node = 0;
  for (const size_t batch_bytes : {8, 800}) {  // Between batches, and within one.
    Receiver receiver = NewReceiver({.id = {.node = ++node}, .merge_keys = {{0}}});
    Sender sender = NewSender({.destinations = {To("b", node)}, .batch_bytes = batch_bytes});
    ASSERT_TRUE(Succeeded(SendInBatches(sender, {1, 3, 2}, 1)));
    ASSERT_TRUE(Succeeded(sender.Flush()));
    EXPECT_TRUE(Failed(Drain(receiver), StatusCode::kInvalidArgument, "not in the order"));
    EXPECT_TRUE(Failed(sender.Finish(), StatusCode::kInvalidArgument, "`descending` and `nulls_first`"));
  }
}

TEST_F(MergingTest, SenderThatIsNeededGetsInWhenOthersHaveFilledTheBuffer) {
  Receiver receiver = NewReceiver({.senders = 2, .merge_keys = {{0}}, .buffer_bytes = 24 * kKiB});
  Sender high = NewSender({.sender = 0, .batch_bytes = 8000});
  Sender low = NewSender({.sender = 1, .batch_bytes = 40'000});
  auto high_done = Spawn([&] { return SendCounting(high, 20, 1000, 20'000); });
  WaitUntil("the buffer is full", [&] { return receiver.GetStats().calls_deferred_now == 1; });
  auto low_done = Spawn([&] { return SendCounting(low, 4, 5000); });
  EXPECT_EQ(DrainNumbers(receiver), Counting(0, 40'000));
  EXPECT_TRUE(Succeeded(high_done.get()));
  EXPECT_TRUE(Succeeded(low_done.get()));
}

TEST_F(MergingTest, SlowWaitBlamesTheSenderThatTheMergeLacks) {
  Receiver receiver = NewReceiver({.senders = 3, .merge_keys = {{0}}, .buffer_bytes = 16 * kKiB});
  Sender stuck = NewSender({.sender = 0, .batch_bytes = 8000});
  ASSERT_TRUE(Succeeded(NewSender({.sender = 1}).Finish()));
  Sender slow = NewSender({.sender = 2});
  ASSERT_TRUE(Succeeded(SendInBatches(stuck, Counting(0, 10'000), 1000)));
  WaitUntil("the buffer is full", [&] { return receiver.GetStats().calls_deferred_now == 1; });
  WaitUntil("a batch has come", [&] { return receiver.GetStats().batches_enqueued > 0; });
  std::optional<Batch> none;
  ASSERT_FALSE(receiver.TryNext(&none, {}).value());
  PassUntil([this] { return slow_waits_.size() > 0; });
  const SlowWait wait = slow_waits_.Pop();
  EXPECT_EQ(wait.cause, SlowWait::Cause::kOtherSender);
  EXPECT_EQ(wait.awaited_sender, 2);
  EXPECT_NE(wait.ToString().find("sender 2 is to blame"), std::string::npos);
}

}  // namespace
}  // namespace krpc::test
