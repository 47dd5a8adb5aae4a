#include "base/machine.h"

#include <gtest/gtest.h>

#include <fstream>
#include <map>

namespace krpc::internal {
namespace {

Machine MachineWith(const std::string& groups, const std::map<std::string, std::string>& files) {
  std::string folder = ::testing::TempDir() + "machine-XXXXXX";
  const std::filesystem::path root = mkdtemp(folder.data());
  const auto write = [](const std::filesystem::path& path, const std::string& text) {
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  };
  write(root / "proc/self/cgroup", groups);
  for (const auto& [name, text] : files) write(root / "sys/fs/cgroup" / name, text);
  const Machine machine = Machine::Read(root);
  std::filesystem::remove_all(root);
  return machine;
}

TEST(MachineTest, TheLeastLimitOfAnyGroupAboveOursCounts) {
  const Machine machine = MachineWith("0::/pod/app", {{"pod/memory.max", "1000000"},
                                                      {"pod/cpu.max", "max 100000"},
                                                      {"pod/app/memory.max", "2000000"},
                                                      {"pod/app/cpu.max", "50000 100000"},
                                                      {"other/memory.max", "5"}});
  EXPECT_EQ(machine.memory_bytes, 1'000'000);
  EXPECT_EQ(machine.cores, 1);
}

TEST(MachineTest, AContainerOfVersionOneHasItsGroupAtTheTop) {
  const Machine machine =
      MachineWith("5:memory:/docker/1\n4:cpu,cpuacct:/docker/1", {{"memory/memory.limit_in_bytes", "3000000"},
                                                                  {"cpu,cpuacct/cpu.cfs_quota_us", "100000"},
                                                                  {"cpu,cpuacct/cpu.cfs_period_us", "100000"}});
  EXPECT_EQ(machine.memory_bytes, 3'000'000);
  EXPECT_EQ(machine.cores, 1);
}

TEST(MachineTest, EachSpellingOfNoLimitLeavesTheWholeMachine) {
  const Machine whole = MachineWith("", {});
  const Machine machine =
      MachineWith("5:memory:/\n4:cpu:/\n0::/", {{"memory.max", "max"},
                                                {"cpu.max", "max 100000"},
                                                {"memory/memory.limit_in_bytes", "9223372036854771712"},
                                                {"cpu/cpu.cfs_quota_us", "-1"},
                                                {"cpu/cpu.cfs_period_us", "100000"}});
  EXPECT_GT(whole.memory_bytes, 3'000'000);
  EXPECT_EQ(machine.memory_bytes, whole.memory_bytes);
  EXPECT_EQ(machine.cores, whole.cores);
}

}  // namespace
}  // namespace krpc::internal
