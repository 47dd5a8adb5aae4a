// Schemas and batches, in and out of the C Data Interface.
#include <cstring>
#include <utility>

#include "exchange/rows.h"

namespace krpc::test {
namespace {

TEST(BatchTest, ImportsEveryTypeAtAnyOffset) {
  const Schema schema = SchemaOf(AllFormats());
  std::mt19937 random(1);
  for (const size_t count : {0, 1, 7, 8, 9, 65}) {
    const Rows rows = RandomRows(schema, count, random);
    for (const auto& [parent, child] : {std::pair<size_t, size_t>{0, 0}, {3, 0}, {0, 5}, {3, 5}, {9, 62}}) {
      ArrowArray array = ArrayOf(schema, rows, {parent, child});
      // A producer need not have counted its nulls.
      for (size_t i = 0; i < schema.size(); i += 2) array.children[i]->null_count = -1;
      const Result<Batch> batch = Batch::Import(schema, &array);
      ASSERT_TRUE(Succeeded(batch));
      EXPECT_TRUE(SameRows(RowsOf(*batch), rows)) << count << " rows at " << parent << " and " << child;
    }
  }
}

TEST(BatchTest, SlicesOfSlicesSurviveExportAndImport) {
  const Schema schema = SchemaOf(AllFormats());
  std::mt19937 random(2);
  const Rows rows = RandomRows(schema, 80, random);
  const Batch batch = BatchOf(schema, rows);
  for (size_t first = 0; first < 18; ++first) {
    const size_t count = random() % 70;
    ArrowArray array;
    batch.Slice(first).Slice(3, count).Export(&array);
    EXPECT_TRUE(SameRows(RowsOf(Batch::Import(schema, &array).value()), Part(rows, first + 3, count)));
  }
  EXPECT_EQ(batch.Slice(1000).rows(), 0);
}

TEST(BatchTest, RefusesWhatIsNotAFormat) {
  for (const char* format : {"", "ll", "nn", "w:", "w:-1", "w:1,2", "w:99999999999", "d:", "d:9", "d:0,0", "d:39,0",
                             "d:10,0,32", "d:9,0,48", "d:9,0,", "tss", "tsx:"}) {
    EXPECT_TRUE(Failed(exchange::Type::Parse(format), StatusCode::kInvalidArgument, "not an Arrow format")) << format;
  }
  EXPECT_TRUE(Failed(exchange::Type::Parse("_pli128"), StatusCode::kInvalidArgument, "cast the column"));
  EXPECT_TRUE(Failed(Schema::Create({Schema::kMaxColumns + 1, {"", "l"}}), StatusCode::kInvalidArgument, "at most"));
}

TEST(BatchTest, SchemaKeepsNamesFlagsAndMetadata) {
  const std::string metadata = *CellOf(1) + *CellOf(1) + "k" + *CellOf(2) + "vv";
  ArrowSchema exported;
  Schema::Create({{"id", "i", false, metadata}, {"", "tsu:UTC"}})->Export(&exported);
  const Schema schema = Schema::Import(exported).value();
  ASSERT_EQ(schema.size(), 2);
  EXPECT_EQ(schema.field(0).name, "id");
  EXPECT_EQ(schema.field(0).metadata, metadata);
  EXPECT_FALSE(schema.field(0).nullable);
  EXPECT_EQ(schema.field(1).format, "tsu:UTC");
  EXPECT_TRUE(schema.field(1).nullable);

  EXPECT_TRUE(Failed(Schema::Import(*exported.children[0]), StatusCode::kInvalidArgument, "must be a struct"));
  exported.release(&exported);
  EXPECT_TRUE(Failed(Schema::Import(exported), StatusCode::kInvalidArgument, "released"));
}

TEST(BatchTest, ArrayIsReleasedOnceWithTheLastChildThatWasMovedOut) {
  const Schema schema = SchemaOf({"l", "u"});
  std::atomic<int> releases = 0;
  ArrowArray array = ArrayOf(schema, {{CellOf(1L), "one"}, {CellOf(2L), "two"}}, {.releases = &releases});
  ArrowArray exported;
  Batch::Import(schema, &array)->Slice(1).Export(&exported);
  EXPECT_EQ(array.release, nullptr);

  ArrowArray child = *exported.children[1];
  exported.children[1]->release = nullptr;
  exported.release(&exported);
  EXPECT_EQ(exported.release, nullptr);
  EXPECT_EQ(releases, 0);
  EXPECT_EQ(std::string_view(static_cast<const char*>(child.buffers[2]), 3), "two");
  child.release(&child);
  EXPECT_EQ(child.release, nullptr);
  EXPECT_EQ(releases, 1);
}

TEST(BatchTest, MalformedArrayIsRefusedAndReleasedOnce) {
  static constexpr int32_t kDecreasing[] = {0, 3, 2};
  static constexpr int32_t kNegative[] = {-1, 3, 6};
  static constexpr uint8_t kSecondIsNull = 1;
  const std::pair<const char*, void (*)(ArrowArray&)> flaws[] = {
      {"2 columns, not 1", [](ArrowArray& a) { a.n_children = 2; }},
      {"length or offset is negative", [](ArrowArray& a) { a.length = -1; }},
      {"length or offset is negative", [](ArrowArray& a) { a.offset = -1; }},
      {"shorter than the batch", [](ArrowArray& a) { a.offset = 1; }},
      {"cannot have", [](ArrowArray& a) { a.length = INT64_MAX; }},
      {"offset is negative", [](ArrowArray& a) { a.children[0]->offset = -1; }},
      {"cannot have", [](ArrowArray& a) { a.length = a.children[0]->length = int64_t{1} << 31; }},
      {"cannot itself be null", [](ArrowArray& a) { a.null_count = 1; }},
      {"cannot itself be null",
       [](ArrowArray& a) {
         a.null_count = -1;
         a.buffers[0] = &kSecondIsNull;
       }},
      {"missing or released", [](ArrowArray& a) { a.children[0]->release = nullptr; }},
      {"dictionary", [](ArrowArray& a) { a.children[0]->dictionary = a.children[0]; }},
      {"2 buffers", [](ArrowArray& a) { a.children[0]->n_buffers = 2; }},
      {"no validity bits", [](ArrowArray& a) { a.children[0]->null_count = 1; }},
      {"no offsets", [](ArrowArray& a) { a.children[0]->buffers[1] = nullptr; }},
      {"no values", [](ArrowArray& a) { a.children[0]->buffers[2] = nullptr; }},
      {"decrease at row 1", [](ArrowArray& a) { a.children[0]->buffers[1] = kDecreasing; }},
      {"first offset is negative", [](ArrowArray& a) { a.children[0]->buffers[1] = kNegative; }},
      {"not nullable", [](ArrowArray& a) {
         a.children[0]->null_count = 1;
         a.children[0]->buffers[0] = &kSecondIsNull;
       }}};
  const Schema schema = Schema::Create({{"text", "u", false}}).value();
  for (const auto& [words, damage] : flaws) {
    std::atomic<int> releases = 0;
    ArrowArray array = ArrayOf(schema, {{"one"}, {"two"}}, {.releases = &releases});
    damage(array);
    const Status status = Batch::Import(schema, &array).status();
    EXPECT_NE(status.ToString().find(words), std::string::npos) << status.ToString() << " lacks " << words;
    EXPECT_TRUE(Failed(Batch::Import(schema, &array), StatusCode::kInvalidArgument, "released"));
    EXPECT_EQ(releases, 1) << words;
  }
}

TEST(BatchTest, StringsMustBeUtf8AndBinaryNeedNot) {
  // Stray, cut short, overlong, a surrogate, too high, and a character that only the next row completes.
  for (const char* bad :
       {"\x80", "a\xe2\x82", "\xc0\xaf", "\xe0\x80\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xc3"}) {
    const Rows rows = {{"\xf4\x8f\xbf\xbf"}, {bad}, {"\xa9"}};
    ArrowArray array = ArrayOf(SchemaOf({"U"}), rows);
    EXPECT_TRUE(Failed(Batch::Import(SchemaOf({"U"}), &array), StatusCode::kInvalidArgument, "row 1 is not UTF-8"));
    EXPECT_TRUE(SameRows(RowsOf(BatchOf(SchemaOf({"Z"}), rows)), rows));
  }
}

}  // namespace
}  // namespace krpc::test
