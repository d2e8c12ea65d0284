// Each test enters the sandbox in a child process, which exits with 0 if a deed goes as it should.
#include "support/sandbox.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <thread>

#include "support/files.h"
#include "support/subprocess.h"

namespace hone {
namespace {

class Sandbox : public testing::Test {
 protected:
  Sandbox() {
    write_file(inside, "a library");
    write_file(outside, "a token");
  }

  virtual void enter() const { enter_sandbox(int64_t{2} << 30, readable.path()); }

  void expect_inside(const std::function<bool()>& holds) const {
    EXPECT_EXIT(
        {
          enter();
          _exit(holds() ? 0 : 1);
        },
        testing::ExitedWithCode(0), "");
  }

  // The deed must work outside, or its refusal would show nothing.
  void expect_refused(const std::function<bool()>& deed) const {
    EXPECT_EXIT(_exit(deed() ? 0 : 1), testing::ExitedWithCode(0), "");
    expect_inside([&] { return !deed(); });
  }

  TemporaryFolder readable;
  TemporaryFolder hidden;
  std::filesystem::path inside = readable.path() / "file";
  std::filesystem::path outside = hidden.path() / "file";
};

TEST_F(Sandbox, ThereIsNoNetwork) {
  for (const int family : {AF_INET, AF_UNIX})
    expect_refused([&] { return socket(family, SOCK_STREAM, 0) >= 0; });
}

TEST_F(Sandbox, NoFileIsWritten) {
  expect_refused([&] { return open(inside.c_str(), O_WRONLY) >= 0; });
  expect_refused([&] { return open((readable.path() / "new").c_str(), O_RDONLY | O_CREAT, 0600) >= 0; });
  expect_refused([&] { return truncate(inside.c_str(), 0) == 0; });
}

TEST_F(Sandbox, OnlyItsFolderIsRead) {
  expect_inside([&] { return read_file(inside) == "a library"; });
  if (!kernel_has_landlock()) GTEST_SKIP() << "the kernel has no Landlock";
  expect_refused([&] { return open(outside.c_str(), O_RDONLY) >= 0; });
}

TEST_F(Sandbox, ThreadsStartButNoProcessIsStartedOrSignalled) {
  expect_inside([] {
    bool ran = false;
    std::thread([&] { ran = true; }).join();
    return ran;
  });
  expect_refused([] {
    const pid_t child = fork();
    if (child == 0) _exit(0);
    return child > 0;
  });
  expect_refused([test = getpid()] { return kill(test, 0) == 0; });
  expect_refused(
      [test = getpid(), this] { return fcntl(open(inside.c_str(), O_RDONLY), F_SETOWN, test) == 0; });
  expect_inside([] { return execl("/bin/false", "false", nullptr) != 0; });
}

TEST_F(Sandbox, MemoryIsLimited) {
  expect_refused([] {
    return mmap(nullptr, size_t{3} << 30, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) !=
           MAP_FAILED;
  });
}

TEST_F(Sandbox, AGpuDriversThreadsCanNameThemselvesAndSeeNoOtherFiles) {
  if (!kernel_has_landlock()) GTEST_SKIP() << "the kernel has no Landlock";
  const auto driver_is_confined = [&] {
    hide_files_from_gpu_driver(readable.path());
    std::promise<void> entered;
    std::promise<bool> named;
    auto opened = std::async(std::launch::async, [&] {
      named.set_value(open(("/proc/self/task/" + std::to_string(gettid()) + "/comm").c_str(),
                           O_WRONLY | O_CREAT | O_TRUNC, 0600) >= 0);
      entered.get_future().wait();
      return open(outside.c_str(), O_RDONLY) >= 0 || open(inside.c_str(), O_RDWR) >= 0;
    });
    const bool has_name = named.get_future().get();
    enter_gpu_sandbox();
    entered.set_value();
    return has_name && !opened.get() && read_file(inside) == "a library";
  };
  EXPECT_EXIT(_exit(driver_is_confined() ? 0 : 1), testing::ExitedWithCode(0), "");
}

class CompilersSandbox : public Sandbox {
 protected:
  void enter() const override { enter_compilers_sandbox({{readable.path()}, {writable.path()}, assembler}); }

  TemporaryFolder writable;
  std::string assembler;
};

TEST_F(CompilersSandbox, ItHasItsOwnFoldersAndNoOthers) {
  expect_inside([&] {
    const TemporaryFolder own(writable.path());
    write_file(own.path() / "copy", read_file(inside));
    return read_file(own.path() / "copy") == "a library";
  });
  expect_refused([&] { return chmod(inside.c_str(), 0600) == 0; });
  expect_refused(
      [&] { return symlink(outside.c_str(), (writable.path() / std::to_string(getpid())).c_str()) == 0; });
  expect_refused([&] { return open(inside.c_str(), O_RDONLY | O_TRUNC) >= 0; });
  if (!kernel_has_landlock()) GTEST_SKIP() << "the kernel has no Landlock";
  expect_refused([&] { return open(outside.c_str(), O_RDONLY) >= 0; });
  expect_refused([&] { return open(inside.c_str(), O_WRONLY) >= 0; });
  expect_refused([&] { return open(hidden.path().c_str(), O_RDONLY | O_DIRECTORY) >= 0; });
}

TEST_F(CompilersSandbox, ThereIsNoNetworkAndNoOtherProcess) {
  for (const char* program : {"", "/bin/cat"}) {
    assembler = program;
    for (const int family : {AF_INET, AF_UNIX})
      expect_refused([&] { return socket(family, SOCK_STREAM, 0) >= 0; });
    expect_refused([test = getpid()] { return kill(test, 0) == 0; });
    expect_refused(
        [test = getpid(), this] { return fcntl(open(inside.c_str(), O_RDONLY), F_SETOWN, test) == 0; });
  }
}

TEST_F(CompilersSandbox, ItsAssemblerIsAsShutIn) {
  assembler = "/bin/cat";
  expect_inside([&] { return run_program({assembler, inside}).output == "a library"; });
  if (!kernel_has_landlock()) GTEST_SKIP() << "the kernel has no Landlock";
  expect_refused([&] { return run_program({assembler, outside}).output == "a token"; });
  expect_inside([] { return execl("/bin/false", "false", nullptr) != 0; });
}

}  // namespace
}  // namespace hone
