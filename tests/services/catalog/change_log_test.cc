#include "catalog/change_log.h"

#include <gmock/gmock.h>

#include <limits>
#include <string>
#include <vector>

namespace krpc::catalog {
namespace {

class ChangeLogTest : public ::testing::Test {
 protected:
  VersionPB Publish(const std::string& database) {
    ChangesPB changes;
    changes.add_invalidations()->set_database(database);
    log_.Publish(&changes);
    return changes.version();
  }

  // Each answer joins `answers_`, as its version and its databases. * stands for everything.
  std::optional<uint64_t> Watch(const VersionPB& known) {
    return log_.Watch(known, [this](const ChangesPB& changes) {
      std::string& text = answers_.emplace_back(std::to_string(changes.version().number()));
      for (const InvalidationPB& scope : changes.invalidations()) {
        text += scope.database().empty() ? "*" : scope.database();
      }
    });
  }

  ChangeLog log_{/*max_changes=*/2, /*max_watchers=*/2};
  std::vector<std::string> answers_;
};

TEST_F(ChangeLogTest, AWatcherIsToldOnceAndAsSoonAsThereIsAChange) {
  const uint64_t released = Watch(log_.version()).value_or(99);
  const uint64_t woken = Watch(log_.version()).value_or(99);
  EXPECT_EQ(Watch(log_.version()), std::nullopt);
  ChangesPB nothing;
  log_.Publish(&nothing);
  EXPECT_THAT(answers_, ::testing::IsEmpty());

  log_.Release(released);
  Publish("a");
  EXPECT_THAT(answers_, ::testing::ElementsAre("0", "1a"));
  log_.Release(woken);
  EXPECT_EQ(answers_.size(), 2);
}

TEST_F(ChangeLogTest, AWatcherThatIsBehindGetsWhatItMissedOrElseEverything) {
  const std::vector<VersionPB> versions = {log_.version(), Publish("a"), Publish("b")};
  Publish("c");
  for (const VersionPB& known : versions) Watch(known);
  EXPECT_THAT(answers_, ::testing::ElementsAre("3*", "3bc", "3c"));
}

TEST_F(ChangeLogTest, AVersionThatThisLifeNeverGaveInvalidatesEverything) {
  Watch(ChangeLog().version());
  VersionPB known = log_.version();
  for (const int64_t number : {int64_t{1}, int64_t{-1}, std::numeric_limits<int64_t>::min()}) {
    known.set_number(number);
    Watch(known);
  }
  EXPECT_THAT(answers_, ::testing::ElementsAre("0*", "0*", "0*", "0*"));
}

}  // namespace
}  // namespace krpc::catalog
