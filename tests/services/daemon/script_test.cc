#include "cluster/script.h"

#include <gmock/gmock.h>

#include <sstream>

namespace krpc::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Each statement as "line:column text", and each failure as its message.
std::vector<std::string> Split(const std::string& text) {
  std::istringstream input(text);
  daemon::Script script(input);
  std::vector<std::string> pieces;
  for (auto next = script.Next(); !next.ok() || *next; next = script.Next()) {
    if (!next.ok()) {
      pieces.push_back(next.status().message());
      continue;
    }
    const auto& [sql, start] = **next;
    pieces.push_back(std::to_string(start.line) + ":" + std::to_string(start.column) + " " + sql);
  }
  return pieces;
}

TEST(ScriptTest, SemicolonsInQuotesAndCommentsEndNothing) {
  EXPECT_THAT(Split("a ';' \";\" `;` 'it''s;' '\\'; b -- ;'\n /* ;' **/ c; d-e/f"),
              ElementsAre("1:1 a ';' \";\" `;` 'it''s;' '\\'", "1:29 b -- ;'\n /* ;' **/ c", "2:15 d-e/f"));
  EXPECT_THAT(Split("'--'; '/*'; /*/ ; */ x"), ElementsAre("1:1 '--'", "1:7 '/*'", "1:22 x"));
}

TEST(ScriptTest, CommentsNest) {
  EXPECT_THAT(Split("/* /* old */ DROP TABLE t; */ a; b /*/*/;*/;**/ c"),
              ElementsAre("1:31 a", "1:34 b /*/*/;*/;**/ c"));
  EXPECT_THAT(Split("/* /* */ DROP TABLE t;"), ElementsAre("1:1 /*"));
}

TEST(ScriptTest, SpacesAndCommentsAloneAreNoStatement) {
  EXPECT_THAT(Split(" ;; -- a\n/* b */ ;\n-- c"), ElementsAre());
}

TEST(ScriptTest, WhatIsNeverClosedIsLeftForTheCoordinatorToName) {
  EXPECT_THAT(Split("a; b 'c; d"), ElementsAre("1:1 a", "1:4 b 'c; d"));
  EXPECT_THAT(Split("a; /* c; d"), ElementsAre("1:1 a", "1:4 /*"));
}

TEST(ScriptTest, PositionsCountCharactersWhateverTheLineEnds) {
  EXPECT_THAT(Split("\xef\xbb\xbfé😀; a;\r\nb;\rc; -- d\re"),
              ElementsAre("1:1 é😀", "1:5 a", "2:1 b", "3:1 c", "4:1 e"));
  EXPECT_EQ((daemon::Position{3, 5}.Plus({1, 8}).ToString()), "line 3, column 12");
  EXPECT_EQ((daemon::Position{3, 5}.Plus({2, 8}).ToString()), "line 4, column 8");
}

TEST(ScriptTest, WhatIsNotUtf8OrIsTooLongIsRefused) {
  EXPECT_THAT(Split("\xff\xfe").front(), HasSubstr("UTF-16"));
  EXPECT_THAT(Split(std::string("a\0", 2)).front(), HasSubstr("line 1, column 2: a NUL byte"));
  EXPECT_EQ(Split(std::string(1 << 20, 'x') + ";").front().size(), 4 + (1 << 20));
  EXPECT_THAT(Split(std::string((1 << 20) + 1, 'x') + ";\nb"), ElementsAre(HasSubstr("too long"), "2:1 b"));
}

}  // namespace
}  // namespace krpc::test
