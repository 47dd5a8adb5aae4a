// Nested types, views, runs and dictionaries: checking them, and sending them.
#include <krpc/exchange/arrow_stream.h>
#include <krpc/exchange/runtime_filter.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "batch/codec.h"
#include "batch/dictionaries.h"
#include "batch/hash.h"
#include "exchange/arrays.h"
#include "exchange/cluster.h"

namespace krpc::test {
namespace {

using Texts = std::vector<std::string>;

Schema SchemaOfFields(std::vector<exchange::Field> fields) { return Schema::Create(std::move(fields)).value(); }

Result<Batch> Imported(const Schema& schema, const std::vector<Array>& columns) {
  ArrowArray record = RecordOf(columns);
  return Batch::Import(schema, &record);
}

template <typename T>
Array Plain(const std::vector<T>& values) {
  return {values.size(), {std::nullopt, BufferOf(values)}};
}

template <typename Index>
Array Indexes(const std::vector<Index>& indexes, const Array& dictionary) {
  Array array = Plain(indexes);
  array.dictionary = {dictionary};
  return array;
}

// "word 0" and so on, from `first`.
Array Words(size_t first, size_t count) {
  std::vector<Cell> words(count);
  for (size_t i = 0; i < count; ++i) words[i] = "word " + std::to_string(first + i);
  return StringArray("u", words);
}

exchange::Field RunsField(const std::string& ends_format, const exchange::Field& values) {
  return {.format = "+r", .children = {{"ends", ends_format}, values}};
}

Texts DrainTexts(Receiver& receiver) {
  Texts texts;
  while (const std::optional<Batch> batch = receiver.Next().value()) {
    // Whatever is given must pass as input too.
    ArrowArray record;
    batch->Export(&record);
    std::ranges::move(TextsOf(Batch::Import(receiver.schema(), &record).value()), std::back_inserter(texts));
  }
  return texts;
}

uint64_t HashOfRow(const Batch& batch, size_t row) {
  uint64_t hash = 7;
  exchange::internal::HashColumn(batch.column(0), row, {&hash, 1});
  return hash;
}

TEST(TypesTest, RandomArraysSurviveImportSlicingAndExport) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    ArrowSchema exported;
    SchemaOfFields({RandomField(random)}).Export(&exported);
    const Schema schema = Schema::Import(exported).value();
    exported.release(&exported);
    ArrowArray record = RecordOf({RandomArray(schema.field(0), 30, random)});
    const Texts texts = TextsOf(schema, record);
    const Batch batch = Batch::Import(schema, &record).value();
    ASSERT_EQ(TextsOf(batch), texts);
    const size_t first = random() % 10;
    const size_t count = random() % 15;
    const Batch slice = batch.Slice(first).Slice(3, count);
    ASSERT_EQ(TextsOf(slice), Texts(&texts[first + 3], &texts[first + 3 + count]));

    const Batch copy = exchange::internal::Unpack(schema, exchange::internal::Pack(slice).value());
    ASSERT_EQ(TextsOf(copy), TextsOf(slice));
    for (size_t row = 0; row < count; ++row) {
      ASSERT_EQ(copy.column(0).IsNull(row), texts[first + 3 + row] == "null");
      ASSERT_EQ(HashOfRow(copy, row), HashOfRow(batch, first + 3 + row));
    }
  }
}

TEST(TypesTest, MalformedSchemaIsRefused) {
  const exchange::Field number{"n", "i"};
  const std::pair<const char*, exchange::Field> flaws[] = {
      {"0 children", {.format = "+l"}},
      {"1 children", {.format = "i", .children = {number}}},
      {"1 children", {.format = "+us:1,2", .children = {number}}},
      {"not an Arrow format", {.format = "+ud:1,1", .children = {number, number}}},
      {"not an Arrow format", {.format = "+us:128", .children = {number}}},
      {"child 0 (\"odd\"): \"x\" is not", {.format = "+s", .children = {{"odd", "x"}}}},
      {"a key and a value", {.format = "+m", .children = {number}}},
      {"run ends must be", RunsField("C", number)},
      {"indexes must be integers", DictionaryField("g", number)},
      {"its dictionary", DictionaryField("i", {"", "x"})}};
  for (const auto& [words, field] : flaws) {
    EXPECT_TRUE(Failed(Schema::Create({field}), StatusCode::kInvalidArgument, words));
  }
}

TEST(TypesTest, MalformedNestedArrayIsRefused) {
  const exchange::Field number{"n", "i"};
  const Array two = Plain<int32_t>({1, 2});
  const auto ints = [](const std::vector<int32_t>& values) { return BufferOf(values); };
  const auto view = [](size_t byte, char value) {
    Array array = StringArray("vu", {"thirteen long", "short"});
    (*array.buffers[1])[byte] = value;
    return array;
  };
  const exchange::Field list{.format = "+l", .children = {number}};
  const exchange::Field list_view{.format = "+vl", .children = {number}};
  const exchange::Field dense{.format = "+ud:4", .children = {number}};
  const exchange::Field map{.format = "+m", .children = {{.format = "+s", .children = {number, number}}}};
  const Array null_keys{2, {std::nullopt}, {{2, {"\1", ints({1, 2})}}, two}};
  const std::tuple<const char*, exchange::Field, Array> flaws[] = {
      {"shorter than", list, {1, {std::nullopt, ints({0, 3})}, {two}}},
      {"decrease", list, {2, {std::nullopt, ints({0, 2, 1})}, {two}}},
      {"0 children", list, {1, {std::nullopt, ints({0, 0})}}},
      {"shorter than", {.format = "+w:2", .children = {number}}, {2, {std::nullopt}, {two}}},
      {"shorter than", {.format = "+s", .children = {number}}, {2, {std::nullopt}, {two}, {}, 1}},
      {"passes the end", list_view, {1, {std::nullopt, ints({1}), ints({2})}, {two}}},
      {"passes the end", list_view, {1, {std::nullopt, ints({-1}), ints({1})}, {two}}},
      {"passes the end", list_view, {1, {std::nullopt, ints({1}), ints({-1})}, {two}}},
      {"unknown type id", dense, {1, {"\3", ints({0})}, {two}}},
      {"unknown type id", dense, {1, {"\x84", ints({0})}, {two}}},
      {"passes the end", dense, {1, {"\4", ints({2})}, {two}}},
      {"keys cannot be null", map, {1, {std::nullopt, ints({0, 2})}, {null_keys}}},
      {"do not increase", RunsField("i", number), {1, {}, {Plain<int32_t>({2, 2}), two}}},
      {"do not increase", RunsField("i", number), {1, {}, {Plain<int32_t>({2, -1}), two}}},
      {"end before its rows", RunsField("i", number), {2, {}, {two, two}, {}, 1}},
      {"no value", RunsField("i", number), {1, {}, {Plain<int32_t>({1, 2, 3}), two}}},
      {"index 2, and its dictionary has 2", DictionaryField("c", number), Indexes<int8_t>({2}, two)},
      {"negative", DictionaryField("c", {"", "u"}), Indexes<int8_t>({-128}, Words(0, 200))},
      {"too large", DictionaryField("L", number), Indexes<uint64_t>({UINT64_MAX}, two)},
      {"must have a dictionary", DictionaryField("i", number), two},
      {"its dictionary: row 0 is not UTF-8", DictionaryField("i", {"", "u"}),
       Indexes<int32_t>({0}, StringArray("u", {"\xff"}))},
      {"passes its buffers", {"", "vu"}, view(0, 14)},
      {"passes its buffers", {"", "vu"}, view(3, '\x80')},
      {"passes its buffers", {"", "vu"}, view(8, 2)},
      {"passes its buffers", {"", "vu"}, view(15, '\x80')},
      {"prefix or padding", {"", "vu"}, view(4, 'x')},
      {"prefix or padding", {"", "vu"}, view(31, 'x')},
      {"row 1 is not UTF-8", {"", "vu"}, view(20, '\xff')}};
  for (const auto& [words, field, array] : flaws) {
    EXPECT_TRUE(Failed(Imported(SchemaOfFields({field}), {array}), StatusCode::kInvalidArgument, words));
  }
}

// The same six strings in each encoding.
std::vector<Batch> EncodingsOfStrings() {
  const std::vector<Cell> distinct = {"more than twelve bytes", std::nullopt, "", "é"};
  const std::vector<Cell> all = {distinct[0], distinct[0], std::nullopt, std::nullopt, "", "é"};
  std::vector<Batch> batches;
  const auto add = [&batches](const exchange::Field& field, const Array& array) {
    batches.push_back(Imported(SchemaOfFields({field}), {array}).value());
  };
  for (const char* format : {"u", "U", "vu"}) {
    add({"", format}, StringArray(format, all));
    Array indexes = Indexes<int16_t>({0, 0, 1, 9, 2, 3}, StringArray(format, distinct));
    indexes.buffers[0] = "\x37";
    add(DictionaryField("s", {"", format}), indexes);
    add(RunsField("l", {"", format}), {6, {}, {Plain<int64_t>({2, 4, 5, 6}), StringArray(format, distinct)}});
  }
  return batches;
}

TEST(TypesTest, FiltersTakeStringsInAnyEncoding) {
  using enum exchange::FilterKind;
  for (const exchange::FilterKind kind : {kBloom, kMinMax, kInList}) {
    for (const Batch& batch : EncodingsOfStrings()) {
      exchange::RuntimeFilter filter = exchange::RuntimeFilter::Create({kind, "vu", 4096}).value();
      const Batch built = batch.Slice(1, 2);
      ASSERT_TRUE(Succeeded(filter.Insert({built, 0})));
      for (const Batch& probed : EncodingsOfStrings()) {
        std::vector<uint8_t> passes(6);
        filter.Apply({probed, 0}, passes);
        EXPECT_EQ(passes, (std::vector<uint8_t>{1, 1, 1, 1, 0, 0}));
      }
    }
  }
  EXPECT_TRUE(Failed(exchange::RuntimeFilter::Create({.key_format = "+l"}), StatusCode::kNotSupported));
}

TEST(TypesTest, DictionaryMustHaveComeAndBeLongEnough) {
  namespace codec = exchange::internal;
  const Schema schema = SchemaOfFields({DictionaryField("i", {"", "u"})});
  const Batch batch = Imported(schema, {Indexes<int32_t>({2}, Words(0, 3))}).value();
  const codec::EncodedBatch encoded = codec::Encoder().Encode(batch, false);
  codec::Decoded decoded = codec::Decode(schema, encoded.header, encoded.sidecars, false).value();
  std::vector<codec::Dictionary> current;
  EXPECT_TRUE(Failed(decoded.bindings.Bind(current), StatusCode::kCorruption, "never sent"));
  current = {std::make_shared<const Batch>(Imported(SchemaOf({"u"}), {Words(0, 2)}).value())};
  EXPECT_TRUE(Failed(decoded.bindings.Bind(current), StatusCode::kCorruption, "has 2 entries"));
}

TEST(TypesTest, RunThatRowsShareIsMeasuredOnce) {
  std::vector<int32_t> offsets(1000);
  std::iota(offsets.begin(), offsets.end(), 0);
  const exchange::Field runs = RunsField("i", {"", "u"});
  const Array run{1000, {}, {Plain<int32_t>({1000}), StringArray("u", {std::string(5000, 'x')})}};
  const Schema schema =
      SchemaOfFields({{.format = "+vl", .children = {runs}}, {.format = "+ud:0", .children = {runs}}});
  const Array lists{1000, {std::nullopt, BufferOf(offsets), BufferOf(std::vector<int32_t>(1000, 1))}, {run}};
  const Array members{1000, {std::string(1000, '\0'), BufferOf(offsets)}, {run}};
  EXPECT_NEAR(Imported(schema, {lists, members}).value().bytes(), 8000 + 5000 + 2 * 5000, 100);
}

TEST(TypesTest, DictionaryOfASourceIsComparedOnlyWhenItChanges) {
  const Schema schema = SchemaOfFields({DictionaryField("i", {"", "u"})});
  std::vector<Batch> batches;
  for (const size_t first : {0, 0, 5}) batches.push_back(*Imported(schema, {Indexes<int32_t>({0}, Words(first, 3))}));
  exchange::internal::DictionaryMatcher matcher;
  for (const size_t source : {0, 1, 2, 1, 0, 2}) {
    EXPECT_EQ(exchange::internal::DictionariesOf(matcher.Match(batches[source], source)),
              exchange::internal::DictionariesOf(batches[source == 2 ? 2 : 0]));
  }
}

using TypesSendingTest = ExchangeTest;

TEST_F(TypesSendingTest, BinaryOfNoBytesIsHashedAndMerged) {
  const Schema schema = SchemaOf({"w:0"});
  Receiver receivers[] = {NewReceiver({.schema = schema, .merge_keys = {{0}}}, "b"),
                          NewReceiver({.schema = schema, .merge_keys = {{0}}}, "c")};
  Sender sender = NewSender(
      {.schema = schema, .destinations = {To("b"), To("c")}, .partitioning = Partitioning::kHash, .hash_columns = {0}});
  ASSERT_TRUE(Succeeded(sender.Send(Imported(schema, {{3, {"\3", std::nullopt}}}).value())));
  ASSERT_TRUE(Succeeded(sender.Finish()));
  Texts texts;
  for (Receiver& receiver : receivers) std::ranges::move(DrainTexts(receiver), std::back_inserter(texts));
  std::ranges::sort(texts);
  EXPECT_EQ(texts, (Texts{"''", "''", "null"}));
}

TEST_F(TypesSendingTest, NullForAReceiverThatTakesNoneIsAMismatch) {
  const Schema schema = SchemaOf({"u"});
  for (const char* name : {"a", "b"}) {
    Receiver receiver = NewReceiver({.schema = SchemaOfFields({{"", "u", /*nullable=*/false}})}, name);
    Sender sender = NewSender({.schema = schema, .destinations = {To(name)}});
    ASSERT_TRUE(Succeeded(sender.Send(BatchOf(schema, {{"one"}, {std::nullopt}}))));
    EXPECT_TRUE(Failed(sender.Finish(), StatusCode::kInvalidArgument, "not nullable"));
    EXPECT_TRUE(Failed(Drain(receiver), StatusCode::kInvalidArgument, "not nullable"));
  }
}

TEST_F(TypesSendingTest, DictionaryMayHoldANullThoughItsValuesAreNotMarkedNullable) {
  const Schema schema = SchemaOfFields({DictionaryField("c", {"", "u", /*nullable=*/false})});
  Receiver receiver = NewReceiver({.schema = schema});
  Sender sender = NewSender({.schema = schema});
  const Array indexes = Indexes<int8_t>({1, 0}, StringArray("u", {"one", std::nullopt}));
  ASSERT_TRUE(Succeeded(sender.Send(Imported(schema, {indexes}).value())));
  ASSERT_TRUE(Succeeded(sender.Finish()));
  EXPECT_EQ(DrainTexts(receiver), (Texts{"null", "'one'"}));
}

TEST_F(TypesSendingTest, DictionaryForManyDestinationsCountsOnceInTheBuffer) {
  const Schema schema = SchemaOfFields({{"", "l"}, DictionaryField("c", {"", "u"})});
  constexpr size_t kDictionaryBytes = 200'000;
  const Array dictionary = StringArray("u", {std::string(kDictionaryBytes, 'x')});
  const Batch batch =
      Imported(schema, {Plain(Counting(0, 500)), Indexes(std::vector<int8_t>(500), dictionary)}).value();
  SenderOptions options{.schema = schema,
                        .partitioning = Partitioning::kHash,
                        .hash_columns = {0},
                        .compression = Compression::kNone,
                        .buffer_bytes = 4096 * kKiB};
  for (int node = 0; node < 32; ++node) options.destinations.push_back(To("b", node));
  Sender sender = NewSender(options);
  // No receiver exists, so all that is sent stays.
  for (int i = 0; i < 2; ++i) {
    ASSERT_TRUE(sender.TrySend(batch, [] {}).value());
    ASSERT_TRUE(Succeeded(sender.Flush()));
  }
  EXPECT_GT(sender.GetStats().buffered_bytes, kDictionaryBytes);
  EXPECT_LT(sender.GetStats().peak_buffered_bytes, 2 * kDictionaryBytes);
  sender.Cancel();
  EXPECT_EQ(sender.GetStats().buffered_bytes, 0);
}

TEST_F(TypesSendingTest, NestingHasALimit) {
  exchange::Field field{"", "i"};
  Array array = Plain<int32_t>({5});
  for (size_t depth = 1; depth < Schema::kMaxDepth; ++depth) {
    field = DictionaryField("c", field);
    array = Indexes<int8_t>({0}, array);
  }
  EXPECT_TRUE(Failed(Schema::Create({DictionaryField("c", field)}), StatusCode::kInvalidArgument, "at most 32 deep"));
  const Schema schema = SchemaOfFields({field});
  Receiver receiver = NewReceiver({.schema = schema});
  Sender sender = NewSender({.schema = schema});
  ASSERT_TRUE(Succeeded(sender.Send(Imported(schema, {array}).value())));
  ASSERT_TRUE(Succeeded(sender.Finish()));
  EXPECT_EQ(receiver.Next()->value().column(0).BytesAt(0), CellOf(5));

  ArrowSchema looped;
  schema.Export(&looped);
  ArrowSchema* const inner = std::exchange(looped.children[0]->dictionary, looped.children[0]);
  EXPECT_TRUE(Failed(Schema::Import(looped), StatusCode::kInvalidArgument, "at most 32 deep"));
  looped.children[0]->dictionary = inner;
  looped.release(&looped);
}

TEST_F(TypesSendingTest, EndsMustAgreeOnWhatIsNested) {
  Receiver receiver = NewReceiver({.schema = SchemaOfFields({{.format = "+l", .children = {{"", "i"}}}})});
  Sender sender =
      NewSender({.schema = SchemaOfFields({{.format = "+l", .children = {DictionaryField("i", {"", "u"})}}})});
  EXPECT_TRUE(Failed(sender.Finish(), StatusCode::kInvalidArgument, "\"+l<i{u}>\", not \"+l<i>\""));
}

TEST_F(TypesSendingTest, EqualStringsMeetHoweverTheyAreEncoded) {
  int node = 0;
  std::set<std::vector<Texts>> outcomes;
  for (const Batch& batch : EncodingsOfStrings()) {
    SenderOptions options{.schema = batch.schema(), .partitioning = Partitioning::kHash, .hash_columns = {0}};
    std::vector<Receiver> receivers;
    while (receivers.size() < 7) {
      options.destinations.push_back(To("b", ++node));
      receivers.push_back(NewReceiver({.id = {.node = node}, .schema = batch.schema()}));
    }
    Sender sender = NewSender(options);
    ASSERT_TRUE(Succeeded(sender.Send(batch)));
    ASSERT_TRUE(Succeeded(sender.Finish()));
    std::vector<Texts> parts(receivers.size());
    std::ranges::transform(receivers, parts.begin(), DrainTexts);
    outcomes.insert(parts);
  }
  ASSERT_EQ(outcomes.size(), 1);
  EXPECT_LE(std::ranges::count(*outcomes.begin(), Texts()), 5);
}

TEST_F(TypesSendingTest, DictionaryTravelsOnceToEachChannelUntilItChanges) {
  const Schema schema = SchemaOfFields({DictionaryField("s", {"", "u"}), DictionaryField("c", {"", "u"})});
  const Array large = Words(10'000, 10'000);
  constexpr size_t kLargeBytes = 140'000;
  const auto account = std::make_shared<CountingAccount>();
  Receiver receivers[] = {NewReceiver({.schema = schema, .memory_account = account}, "a"),
                          NewReceiver({.schema = schema, .memory_account = account}, "b")};
  Sender sender = NewSender({.schema = schema,
                             .destinations = {To("a"), To("b")},
                             .partitioning = Partitioning::kRoundRobin,
                             .compression = Compression::kNone,
                             .batch_bytes = 2});
  // Each array has its own copy of the large dictionary.
  for (int16_t i = 0; i < 8; ++i) {
    ArrowArray record = RecordOf({Indexes<int16_t>({i}, large), Indexes<int8_t>({0}, Words(i / 3, 1))});
    ASSERT_TRUE(Succeeded(sender.Send(&record)));
  }
  for (int i = 0; i < 8; ++i) {
    const Batch batch = receivers[i % 2].Next()->value();
    EXPECT_EQ(batch.column(0).type.kind, exchange::Type::Kind::kDictionary);
    EXPECT_EQ(batch.column(0).BytesAt(0), "word " + std::to_string(10'000 + i));
    EXPECT_EQ(batch.column(1).BytesAt(0), "word " + std::to_string(i / 3));
  }
  EXPECT_NEAR(account->held, 2 * kLargeBytes, 20'000);
  ASSERT_TRUE(Succeeded(sender.Finish()));
  EXPECT_NEAR(sender.GetStats().bytes_sent, 2 * kLargeBytes, 1000);
  WaitUntil("the dictionaries are released", [&] { return account->held == 0; });
}

TEST_F(TypesSendingTest, GatheredRunsAreSplitWhereTheirEndsWouldOverflow) {
  const Schema schema = SchemaOfFields({RunsField("s", {"", "i"})});
  Receiver receiver = NewReceiver({.schema = schema});
  Sender sender = NewSender({.schema = schema});
  for (int32_t i = 0; i < 20; ++i) {
    ArrowArray record = RecordOf({{9000, {}, {Plain<int16_t>({9000}), Plain<int32_t>({i})}}});
    ASSERT_TRUE(Succeeded(sender.Send(&record)));
  }
  ASSERT_TRUE(Succeeded(sender.Finish()));
  EXPECT_LT(sender.GetStats().bytes_sent, 1000);
  int32_t rows = 0;
  while (const std::optional<Batch> batch = receiver.Next().value()) {
    for (size_t row = 0; row < batch->rows(); row += 999) {
      ASSERT_EQ(batch->column(0).BytesAt(row), CellOf<int32_t>((rows + row) / 9000));
    }
    rows += static_cast<int32_t>(batch->rows());
  }
  EXPECT_EQ(rows, 180'000);
}

TEST_F(TypesSendingTest, ViewsThatShareTheirBytesAreSentWithinTheBuffer) {
  const Schema schema = SchemaOfFields({{"", "vu"}});
  Array views = StringArray("vu", {std::string(10'000, 'x')});
  views.buffers[0].reset();
  for (; views.length < 512; views.length *= 2) *views.buffers[1] += *views.buffers[1];
  Receiver receiver = NewReceiver({.schema = schema});
  Sender sender = NewSender({.schema = schema, .compression = Compression::kNone, .buffer_bytes = 256 * kKiB});
  ASSERT_TRUE(Succeeded(sender.Send(Imported(schema, {views}).value())));
  ASSERT_TRUE(Succeeded(sender.Finish()));
  EXPECT_LE(sender.GetStats().peak_buffered_bytes, 300 * kKiB);
  EXPECT_EQ(DrainTexts(receiver), Texts(512, "'" + std::string(10'000, 'x') + "'"));
}

TEST_F(TypesSendingTest, RunsThatEachDestinationGetsAreSentWithinTheBuffer) {
  const Schema schema = SchemaOfFields({{"", "l"}, RunsField("l", {"", "u"})});
  Numbers ends(20);
  for (size_t run = 0; run < ends.size(); ++run) ends[run] = 64 * (run + 1);
  const Array values = StringArray("u", std::vector<Cell>(ends.size(), std::string(8000, 'x')));
  const Batch batch = Imported(schema, {Plain(Noise(1280)), {1280, {}, {Plain(ends), values}}}).value();
  SenderOptions options{.schema = schema,
                        .partitioning = Partitioning::kHash,
                        .hash_columns = {0},
                        .compression = Compression::kNone,
                        .buffer_bytes = 1024 * kKiB};
  for (int node = 0; node < 16; ++node) options.destinations.push_back(To("b", node));
  Sender sender = NewSender(options);
  EXPECT_FALSE(sender.TrySend(batch, [] {}).value());
  EXPECT_LE(sender.GetStats().peak_buffered_bytes, options.buffer_bytes);
}

TEST_F(TypesSendingTest, WideRowsToManyDestinationsStayWithinTheBuffer) {
  const Schema schema = SchemaOf(std::vector<std::string>(250, "l"));
  const Numbers values = Noise(500);
  SenderOptions options{
      .schema = schema, .partitioning = Partitioning::kHash, .hash_columns = {0}, .buffer_bytes = 1024 * kKiB};
  for (int node = 0; node < 128; ++node) options.destinations.push_back(To("b", node));
  Sender sender = NewSender(options);
  // No receiver exists, so all that is sent stays.
  const Batch batch = *Batch::FromBuffers(schema, values.size(), {schema.size(), {values.data()}}, nullptr);
  EXPECT_FALSE(sender.TrySend(batch, [] {}).value());
  EXPECT_LE(sender.GetStats().peak_buffered_bytes, options.buffer_bytes);
}

class DictionaryMergeTest : public ExchangeTest {
 protected:
  // Each sender's rows are its dictionary's entries, in their order.
  Receiver Merge(const exchange::Field& field, const std::vector<Array>& dictionaries) {
    const Schema schema = SchemaOfFields({field});
    Receiver receiver =
        NewReceiver({.id = {.node = ++node_}, .schema = schema, .senders = dictionaries.size(), .merge_keys = {{0}}});
    for (size_t number = 0; number < dictionaries.size(); ++number) {
      std::vector<int8_t> indexes(dictionaries[number].length);
      std::iota(indexes.begin(), indexes.end(), 0);
      Sender sender = NewSender({.schema = schema, .sender = number, .destinations = {To("b", node_)}});
      EXPECT_TRUE(Succeeded(sender.Send(Imported(schema, {Indexes(indexes, dictionaries[number])}).value())));
      EXPECT_TRUE(Succeeded(sender.Finish()));
    }
    return receiver;
  }

  int node_ = 0;
};

TEST_F(DictionaryMergeTest, DifferentDictionariesMergeByValueEvenBeyondWhatAnIndexCounts) {
  std::vector<std::vector<Cell>> words(3);
  Texts expected;
  for (int i = 100; i < 400; ++i) expected.push_back("'" + *words[i % 3].emplace_back(std::to_string(i)) + "'");
  Receiver receiver = Merge(DictionaryField("c", {"", "u"}),
                            {StringArray("u", words[0]), StringArray("u", words[1]), StringArray("u", words[2])});
  EXPECT_EQ(DrainTexts(receiver), expected);
}

TEST_F(DictionaryMergeTest, OrderedDictionaryMergesByIndexAndMustBeTheSame) {
  exchange::Field field = DictionaryField("c", {"", "u"});
  field.ordered = true;
  const Array sizes = StringArray("u", {"small", "large"});
  Receiver same = Merge(field, {sizes, sizes});
  EXPECT_EQ(DrainTexts(same), (Texts{"'small'", "'small'", "'large'", "'large'"}));
  Receiver different = Merge(field, {sizes, Words(0, 2)});
  EXPECT_TRUE(Failed(Drain(different), StatusCode::kInvalidArgument, "must be the same"));
}

TEST_F(TypesSendingTest, ReceiverFeedsASenderAsAnArrowStream) {
  for (const int node : {0, 1}) {
    const bool fails = node == 1;
    ArrowArrayStream stream;
    exchange::ExportStream(std::make_shared<Receiver>(NewReceiver({.id = {.node = node}})), &stream);
    Sender first = NewSender({.destinations = {To("b", node)}, .batch_bytes = 800});
    if (fails) first.Cancel(Status::IOError("the disk is gone"));
    ASSERT_EQ(SendCounting(first, 5, 100).ok(), !fails);
    const Schema schema = exchange::SchemaOfStream(&stream).value();
    Receiver last = NewReceiver({.id = {.node = node}}, "c");
    Sender second = NewSender({.schema = schema, .destinations = {To("c", node)}}, "b");
    const Status sent = exchange::SendStream(second, &stream);
    EXPECT_EQ(stream.release, nullptr);
    if (fails) {
      EXPECT_TRUE(Failed(sent, StatusCode::kIOError, "the disk is gone"));
      EXPECT_TRUE(Failed(Drain(last), StatusCode::kIOError, "the disk is gone"));
    } else {
      EXPECT_TRUE(Succeeded(sent) && Succeeded(second.Finish()));
      EXPECT_EQ(DrainNumbers(last), Counting(0, 500));
    }
  }
}

// Two senders and three receivers, of which one is in the senders' process, with connections that are cut.
class NestedShuffleTest : public RealTimeExchangeTest, public testing::WithParamInterface<int> {
 protected:
  // The first column counts the rows, and is big-endian so that their texts sort as they do.
  void SendRandomRows(SenderOptions options, std::vector<Texts>& sent) {
    Sender sender = NewSender(options);
    for (uint16_t serial = options.sender; serial < 400;) {
      std::vector<uint16_t> serials(random_() % 3 == 0 ? random_() % 50 : random_() % 3);
      for (uint16_t& one : serials) one = __builtin_bswap16(serial += 2);
      std::vector<Array> columns = {Plain(serials)};
      for (size_t i = 1; i < options.schema.size(); ++i) {
        columns.push_back(RandomArray(options.schema.field(i), serials.size(), random_, serial / (100 * i)));
      }
      ArrowArray record = RecordOf(columns);
      std::ranges::move(TextsOf(options.schema, record), std::back_inserter(sent[options.sender]));
      ASSERT_TRUE(Succeeded(sender.Send(&record)));
    }
    ASSERT_TRUE(Succeeded(sender.Finish()));
  }

  const unsigned seed_ = GetParam();
  std::mt19937 random_{seed_};
};

TEST_P(NestedShuffleTest, EachRowArrivesOnce) {
  const Schema schema = SchemaOfFields({{"", "w:2"}, RandomField(random_, 2), RandomField(random_, 3)});
  SenderOptions options{.schema = schema,
                        .destinations = {To("a", 0), To("b", 1), To("b", 2)},
                        .partitioning = static_cast<Partitioning>(seed_ % 3),
                        .batch_bytes = 100 + random_() % 3000};
  if (options.partitioning == Partitioning::kHash) options.hash_columns = {1};
  const bool merging = seed_ % 2 == 1;
  // Merges of several senders that divide their rows are refused.
  const size_t senders = merging && options.partitioning != Partitioning::kBroadcast ? 1 : 2;
  std::vector<Receiver> receivers;
  for (const int node : {0, 1, 2}) {
    ReceiverOptions own{
        .id = {.node = node}, .schema = schema, .senders = senders, .max_batch_rows = 5 + random_() % 50};
    if (merging) own.merge_keys = {{0}};
    receivers.push_back(NewReceiver(own, node == 0 ? "a" : "b"));
  }
  std::vector<krpc::testing::Rule> cuts;
  for (size_t i = 0; i < 2; ++i) {
    cuts.push_back(network_.CutRequests({.skip = 2 * i + random_() % 2, .times = 1}, random_() % 400));
    cuts.push_back(network_.CutReplies({.skip = random_() % 8, .times = 1}, random_() % 30));
  }
  std::vector<Texts> sent(2);
  for (options.sender = 0; options.sender < senders; ++options.sender) SendRandomRows(options, sent);

  Texts expected;
  Texts received;
  for (Receiver& receiver : receivers) {
    const Texts own = DrainTexts(receiver);
    EXPECT_TRUE(!merging || std::ranges::is_sorted(own));
    received.insert(received.end(), own.begin(), own.end());
    if (!expected.empty() && options.partitioning != Partitioning::kBroadcast) continue;
    std::ranges::merge(sent[0], sent[1], std::back_inserter(expected));
  }
  std::ranges::sort(expected);
  std::ranges::sort(received);
  EXPECT_EQ(received, expected);
  EXPECT_GE(std::ranges::count_if(cuts, &krpc::testing::Rule::hits), 1);
}

INSTANTIATE_TEST_SUITE_P(Seeds, NestedShuffleTest, testing::Range(0, 12));
INSTANTIATE_TEST_SUITE_P(DISABLED_MoreSeeds, NestedShuffleTest, testing::Range(12, 300));

}  // namespace
}  // namespace krpc::test
