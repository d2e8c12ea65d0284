#include <csignal>

#include "support/files.h"
#include "support/hash.h"
#include "support/host.h"
#include "support/npy.h"
#include "support/small_float.h"
#include "support/subprocess.h"
#include "support/target.h"
#include "support/text.h"
#include "tests/kit/errors.h"

namespace hone::test {
namespace {

using namespace std::chrono_literals;

TEST(Hash, IsSha256) {
  EXPECT_EQ(sha256(std::string_view("abc")),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(SmallFloat, RoundsToEvenAndKeepsEveryValue) {
  EXPECT_EQ(from_float16(to_float16(2049)), 2048);
  EXPECT_EQ(from_float16(to_float16(2051)), 2052);
  EXPECT_EQ(to_float16(65520), 0x7c00);
  for (uint16_t bits = 0; bits <= 0x7c00; ++bits) ASSERT_EQ(to_float16(from_float16(bits)), bits);
}

TEST(Npy, KeepsATensorAndRefusesEachTruncation) {
  Tensor tensor(DType::int16, {2, 3});
  tensor.set_integer(4, -7);
  const std::string bytes = to_npy(tensor);
  EXPECT_EQ(parse_npy(bytes).shape(), tensor.shape());
  EXPECT_EQ(parse_npy(bytes).integer_at(4), -7);
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_THAT([&] { parse_npy(bytes.substr(0, size)); }, is_refused(""));
}

TEST(Target, NamesAreCanonicalAndUnknownOnesAreRefused) {
  EXPECT_EQ(parse_target("x86-64-v4+vnni+bf16").name, "x86-64-v4+bf16+vnni");
  EXPECT_TRUE(runs_on(parse_target("x86-64-v3"), parse_target("x86-64-v4")));
  EXPECT_FALSE(runs_on(parse_target("x86-64-v4"), parse_target("x86-64-v3")));
  EXPECT_THAT([] { parse_target("z80"); }, is_refused("unknown target 'z80'"));
}

TEST(Host, KeysNameThePart) {
  const auto key = [](const std::string& brand) {
    return describe_processor("cpu family\t: 25\nmodel\t\t: 17\nmodel name\t: " + brand + "\n").key;
  };
  EXPECT_EQ(key("AMD EPYC 9654 96-Core Processor"), "epyc-9654");
  EXPECT_EQ(key("Intel(R) Xeon(R) Platinum 8375C CPU @ 2.90GHz"), "xeon-platinum-8375c");
  EXPECT_EQ(key("12th Gen Intel(R) Core(TM) i7-1260P"), "core-i7-1260p");
  EXPECT_EQ(key("AMD EPYC"), "epyc-f25m17");
}

TEST(Text, AShellReadsAWordBack) {
  const std::string word = "it's $HOME; *";
  EXPECT_EQ(run_program({"sh", "-c", "printf %s " + shell_word(word)}).output, word);
}

TEST(Text, OnlyACountOfOneIsSingular) {
  EXPECT_EQ(counted(0, "trial"), "0 trials");
  EXPECT_EQ(counted(1, "trial"), "1 trial");
  EXPECT_EQ(counted(2, "trial"), "2 trials");
}

TEST(Subprocess, TimesOutAndSaysHowItEnded) {
  Subprocess cat({"cat"});
  std::string line;
  EXPECT_EQ(cat.read_line(line, after(10ms)), Transfer::timed_out);
  cat.write("hello\n");
  EXPECT_EQ(cat.read_line(line), Transfer::done);
  EXPECT_EQ(line, "hello");
  EXPECT_EQ(cat.kill().signal, SIGKILL);
  EXPECT_EQ(run_program({"sh", "-c", "exit 3"}).ending.status, 3);
}

TEST(TemporaryFolder, SweepsOnlyWhatAKilledProcessLeft) {
  const TemporaryFolder parent;
  const TemporaryFolder live(parent.path());
  write_file(live.path() / "file", "");
  std::filesystem::create_directories(parent.path() / ".hone-scratch-abcdef/left");
  std::filesystem::create_directories(parent.path() / "hone-mine/kept");
  const TemporaryFolder another(parent.path());
  EXPECT_TRUE(std::filesystem::exists(live.path() / "file"));
  EXPECT_TRUE(std::filesystem::exists(parent.path() / "hone-mine/kept"));
  EXPECT_FALSE(std::filesystem::exists(parent.path() / ".hone-scratch-abcdef"));
}

}  // namespace
}  // namespace hone::test
