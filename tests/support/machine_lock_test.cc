#include "support/machine_lock.h"

#include <sys/stat.h>

#include <cstdlib>
#include <optional>

#include "tests/kit/errors.h"

namespace hone::test {
namespace {

namespace fs = std::filesystem;

// NOLINTBEGIN(concurrency-mt-unsafe): these tests start no thread.
class Lock : public testing::Test {
 protected:
  void SetUp() override { setenv("TMPDIR", folder_.path().c_str(), 1); }
  void TearDown() override { setenv("TMPDIR", folder_.path().parent_path().c_str(), 1); }

  fs::path file() const { return folder_.path() / "hone-timing.lock"; }

  // With a stop, so that it does not wait.
  static auto trying(Activity activity) {
    const std::stop_source source;
    source.request_stop();
    return [=] { const MachineLock lock(activity, source.get_token()); };
  }

 private:
  TemporaryFolder folder_;
};
// NOLINTEND(concurrency-mt-unsafe)

TEST_F(Lock, OnlyCompilingIsSharedAndAStopDoesNotLetAnyoneIn) {
  std::optional<MachineLock> held(Activity::compiling);
  EXPECT_NO_THROW(trying(Activity::compiling)());
  EXPECT_THAT(trying(Activity::timing), throws(Fault::interrupted, ""));
  held.emplace(Activity::timing);
  EXPECT_THAT(trying(Activity::compiling), throws(Fault::interrupted, ""));
}

TEST_F(Lock, OneThatCannotBeOpenedIsAFailure) {
  fs::create_symlink("elsewhere", file());
  EXPECT_THAT(trying(Activity::timing), throws(Fault::failure, "cannot lock " + file().string()));
}

TEST_F(Lock, EveryUserCanOpenItWhateverTheUmask) {
  const mode_t before = umask(077);
  trying(Activity::timing)();
  umask(before);
  EXPECT_NE(fs::status(file()).permissions() & fs::perms::others_read, fs::perms::none);
}

TEST_F(Lock, ItsOwnerOpensAnOldOneToEveryUser) {
  write_file(file(), "");
  fs::permissions(file(), fs::perms::owner_read);
  trying(Activity::timing)();
  EXPECT_NE(fs::status(file()).permissions() & fs::perms::others_read, fs::perms::none);
}

TEST_F(Lock, AnotherFileUnderItsNameStaysPrivate) {
  write_file(file(), "mine");
  fs::permissions(file(), fs::perms::owner_read);
  trying(Activity::timing)();
  EXPECT_EQ(fs::status(file()).permissions(), fs::perms::owner_read);
}

TEST_F(Lock, ALongWaitPausesAndOutlastsTheFilesRemoval) {
  std::optional<MachineLock> held(Activity::timing);
  const MachineLock second(Activity::timing, [&](double /*seconds*/, const std::string& reason) {
    EXPECT_EQ(reason, kWaitingForLock);
    fs::remove(file());
    held.reset();
  });
  EXPECT_FALSE(held);
  EXPECT_THAT(trying(Activity::compiling), throws(Fault::interrupted, ""));
}

}  // namespace
}  // namespace hone::test
