#include <gmock/gmock.h>

#include "device_agent/cores.h"
#include "device_agent/phone_health.h"
#include "support/host.h"
#include "tests/kit/errors.h"

namespace hone {
namespace {

using testing::HasSubstr;

std::string speeds(const std::vector<int>& kilohertz) {
  std::string lines;
  for (size_t core = 0; core < kilohertz.size(); ++core) {
    if (kilohertz[core] > 0)
      lines += "cpu" + std::to_string(core) + "/cpufreq/cpuinfo_max_freq:" + std::to_string(kilohertz[core]) +
               "\r\n";
  }
  return lines;
}

TEST(Cores, TheLittleOnesAreTheSlowestKind) {
  const std::string snapdragon = speeds({1804800, 1804800, 1804800, 1804800, 2419200, 0, 2419200, 2841600});
  EXPECT_EQ(choose_cores(snapdragon, "big"), "00001011");
  EXPECT_EQ(choose_cores(snapdragon, "little"), "11110000");
  EXPECT_EQ(choose_cores(speeds({2000000, 2000000}), "big"), "11");
  EXPECT_THROW(choose_cores(speeds({2000000, 2000000}), "little"), Error);
  EXPECT_THROW(choose_cores("", "big"), Error);
}

TEST(Cores, SlowerOnesOfNearlyFullCapacityAreBigToo) {
  const auto chip = [](int slow_capacity) {
    std::string lines = speeds({3532800, 3532800, 3532800, 3532800, 3532800, 3532800, 4320000, 4320000});
    for (int core = 0; core < 8; ++core)
      lines += "cpu" + std::to_string(core) +
               "/cpu_capacity:" + std::to_string(core < 6 ? slow_capacity : 1024) + "\n";
    return lines;
  };
  EXPECT_EQ(choose_cores(chip(765), "big"), "11111111");
  EXPECT_EQ(choose_cores(chip(765), "little"), "11111100");
  EXPECT_EQ(choose_cores(chip(380), "big"), "00000011");
}

TEST(PhoneHealth, ARestLastsUntilThereIsRoomToSpare) {
  const auto report = [](int percent, int tenths) {
    return "  Max charging current: 500000\n  present: true\n  level: " + std::to_string(percent) +
           "\n  scale: 100\n  temperature: " + std::to_string(tenths) + "\nThermal Status: 0\n";
  };
  EXPECT_EQ(reason_to_rest(report(22, 390), false), "");
  EXPECT_THAT(reason_to_rest(report(22, 300), true), HasSubstr("22%"));
  EXPECT_THAT(reason_to_rest(report(90, 390), true), HasSubstr("39 C"));
  EXPECT_THAT(reason_to_rest(report(90, 410), false), HasSubstr("hot"));
  EXPECT_NE(reason_to_rest("", true), "");
  EXPECT_EQ(reason_to_rest("  present: false\n  level: 0\n", false), "");
}

TEST(ArmProcessor, IsNamedAfterItsKindsOfCore) {
  const std::string core =
      "processor\t: 0\nFeatures\t: fp asimd crc32 asimddp\nCPU implementer\t: 0x41\nCPU part\t: ";
  const Host host = describe_processor(core + "0xd05\n\n" + core + "0xd05\n\n" + core + "0xd0b\n");
  EXPECT_EQ(host.key, "arm-41-d05-d0b");
  EXPECT_EQ(host.features, "asimd asimddp");
}

}  // namespace
}  // namespace hone
