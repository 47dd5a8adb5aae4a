#pragma once

#include <gmock/gmock.h>

#include "engine_cluster.h"
#include "schedule/counters.h"
#include "support/checks.h"
#include "support/events.h"

namespace krpc::exec::test {

using krpc::test::Failed;
using krpc::test::Succeeded;
using krpc::test::WaitUntil;

inline constexpr auto kSingle = catalog::FragmentPB::SINGLE;
inline constexpr auto kScan = catalog::FragmentPB::SCAN;
inline constexpr auto kPartitioned = catalog::FragmentPB::PARTITIONED;
inline constexpr auto kEachHost = catalog::FragmentPB::EACH_HOST;
inline constexpr auto kEachInstance = catalog::FragmentPB::EACH_INSTANCE;

inline constexpr char kAll[] = "SELECT * FROM input_0";
inline constexpr char kEndless[] = "SELECT range AS c0 FROM range(1000000000000000)";

// The lines, or one with the failure, so that a comparison shows either.
inline Lines Shown(const Result<Lines>& lines) { return lines.ok() ? *lines : Lines{lines.status().ToString()}; }

class EngineTest : public ::testing::Test {
 protected:
  // A host reports its end only when it has let go of everything.
  void TearDown() override { EXPECT_TRUE(cluster_.IsIdle()); }

  // Of the numbers from 0.
  catalog::InputPB Numbers(int64_t count) {
    return cluster_.Table("numbers" + std::to_string(count),
                          "SELECT range AS n FROM range(" + std::to_string(count) + ")");
  }

  EngineCluster cluster_;
};

}  // namespace krpc::exec::test
