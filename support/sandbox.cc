#include "support/sandbox.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <memory>
#include <span>
#include <vector>

#include "runtime/cpu.h"
#include "support/error.h"
#include "support/files.h"
#include "support/process_limits.h"
#include "support/text.h"

namespace hone {
namespace {

// The runner's only files are memfds, which hold the code that it loads.
constexpr int64_t kFileBytes = int64_t{256} << 20;
constexpr int64_t kOpenFiles = 1024;

// System calls that every sandbox allows. Those that this architecture lacks are skipped.
constexpr std::array kHarmless{"alarm",           "brk",
                               "clock_gettime",   "clock_nanosleep",
                               "close",           "exit",
                               "exit_group",      "fstat",
                               "futex",           "getpid",
                               "getrandom",       "gettid",
                               "lseek",           "madvise",
                               "memfd_create",    "mmap",
                               "mprotect",        "mremap",
                               "munmap",          "newfstatat",
                               "pause",           "ppoll",
                               "pread64",         "read",
                               "restart_syscall", "rseq",
                               "rt_sigaction",    "rt_sigprocmask",
                               "rt_sigreturn",    "sched_getaffinity",
                               "sched_yield",     "set_robust_list",
                               "setitimer",       "sigaltstack",
                               "write",           "writev"};

// What a program needs to start, and qemu to set up its guest.
constexpr std::array kForEmulators{"access",        "arch_prctl",      "dup2",     "dup3",     "eventfd2",
                                   "execve",        "faccessat",       "getcwd",   "getegid",  "geteuid",
                                   "getgid",        "getuid",          "pwrite64", "readlink", "readlinkat",
                                   "rt_sigsuspend", "set_tid_address", "statfs",   "sysinfo",  "uname"};

// What NVIDIA's driver and its JIT compiler use once the context exists.
constexpr std::array kForGpus{"access",
                              "epoll_wait",
                              "eventfd2",
                              "faccessat",
                              "get_mempolicy",
                              "getcwd",
                              "getdents64",
                              "geteuid",
                              "getrusage",
                              "gettimeofday",
                              "getuid",
                              "mbind",
                              "nanosleep",
                              "pipe2",
                              "poll",
                              "readlink",
                              "readlinkat",
                              "sched_get_priority_max",
                              "sched_get_priority_min",
                              "stat",
                              "statfs",
                              "statx",
                              "sysinfo",
                              "time",
                              "uname"};
// The type byte of the driver's ioctl numbers: for its own devices, for unified memory, and under WSL.
constexpr std::array<scmp_datum_t, 4> kGpuIoctlTypes{0x4600, 0x0000, 0x0700, 0x4700};

// What LLVM, its linker and std::filesystem use.
constexpr std::array kForCompilers{
    "access",     "chdir",     "dup",     "dup2",     "dup3",      "faccessat",    "faccessat2",
    "fallocate",  "fdatasync", "flock",   "fstatfs",  "fsync",     "ftruncate",    "getcwd",
    "getdents64", "getegid",   "geteuid", "getgid",   "getrusage", "gettimeofday", "getuid",
    "lstat",      "mkdir",     "mkdirat", "msync",    "nanosleep", "pwrite64",     "readlink",
    "readlinkat", "readv",     "rename",  "renameat", "rmdir",     "sendfile",     "stat",
    "statfs",     "statx",     "sysinfo", "time",     "umask",     "uname",        "unlink",
    "unlinkat"};

// What support/subprocess.h needs to spawn a child, and what the child needs to start.
constexpr std::array kForChildren{"arch_prctl", "close_range",     "execve",   "getppid", "poll",  "prctl",
                                  "recvfrom",   "set_tid_address", "shutdown", "vfork",   "wait4", "waitid"};

constexpr uint64_t kRead = LANDLOCK_ACCESS_FS_READ_FILE;
constexpr uint64_t kRun = kRead | LANDLOCK_ACCESS_FS_EXECUTE;
constexpr uint64_t kBrowse = kRead | LANDLOCK_ACCESS_FS_READ_DIR;
constexpr uint64_t kChange = kRead | LANDLOCK_ACCESS_FS_WRITE_FILE;
constexpr uint64_t kOwn = kBrowse | kChange | LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_DIR |
                          LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR;

struct Grant {
  uint64_t access;
  std::vector<std::string> paths;
};

void hide_files_but(const std::vector<Grant>& grants) {
  constexpr uint64_t kEveryAccess = (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1;
  if (!kernel_has_landlock()) return;
  const landlock_ruleset_attr handled{.handled_access_fs = kEveryAccess};
  const Descriptor rules(
      static_cast<int>(syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0)));
  for (const auto& [access, paths] : grants) {
    for (const std::string& path : paths) {
      const Descriptor place(open(path.c_str(), O_PATH | O_CLOEXEC));
      const landlock_path_beneath_attr rule{access, place.number()};
      if (place.is_open())
        syscall(SYS_landlock_add_rule, rules.number(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
    }
  }
  if (syscall(SYS_landlock_restrict_self, rules.number(), 0) != 0)
    throw system_failure("the kernel cannot confine this process", errno);
}

// A seccomp filter, which initially allows the calls that every sandbox allows.
class CallFilter {
 public:
  CallFilter() {
    if (!filter_) check(-ENOSYS);
    allow(kHarmless);
    allow_opening(O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY);
    allow_if(SCMP_SYS(clone), {0, SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD});
    allow_if(SCMP_SYS(arch_prctl), {0, SCMP_CMP_EQ, HONE_REQUEST_REGISTERS, 0});
    // Other fcntl commands can make the kernel signal any process of this user.
    for (const scmp_datum_t command : {F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_GETLK,
                                       F_SETLK, F_SETLKW, F_ADD_SEALS})
      allow_if(SCMP_SYS(fcntl), {1, SCMP_CMP_EQ, command, 0});
    allow_if(SCMP_SYS(prlimit64), {2, SCMP_CMP_EQ, 0, 0});
    allow_if(SCMP_SYS(tgkill), {0, SCMP_CMP_EQ, static_cast<scmp_datum_t>(getpid()), 0});
    // seccomp cannot inspect clone3's flags. ENOSYS makes the C library fall back on `clone`.
    check(seccomp_rule_add(filter_.get(), SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0));
    // Older kernels disable speculative store bypass under seccomp, which would make code slower here than in
    // the user's program.
    seccomp_attr_set(filter_.get(), SCMP_FLTATR_CTL_SSB, 1);
  }

  void allow(std::span<const char* const> names) {
    for (const char* name : names)
      check(seccomp_rule_add(filter_.get(), SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(name), 0));
  }

  void allow_if(int call, scmp_arg_cmp condition) {
    check(seccomp_rule_add_array(filter_.get(), SCMP_ACT_ALLOW, call, 1, &condition));
  }

  void allow_opening(scmp_datum_t mask, scmp_datum_t flags) {
    allow_if(SCMP_SYS(openat), {2, SCMP_CMP_MASKED_EQ, mask, flags});
  }

  void cover_other_threads() { check(seccomp_attr_set(filter_.get(), SCMP_FLTATR_CTL_TSYNC, 1)); }

  void load() { check(seccomp_load(filter_.get())); }

 private:
  static void check(int status) {
    if (status < 0) throw failure("the kernel cannot confine this process: " + system_message(-status));
  }

  std::unique_ptr<void, void (*)(void*)> filter_{seccomp_init(SCMP_ACT_ERRNO(EPERM)), seccomp_release};
};

void give_up_privileges() {
  lower_limit(RLIMIT_NOFILE, kOpenFiles);
  lower_limit(RLIMIT_CORE, 0);
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

}  // namespace

void enter_sandbox(int64_t memory_bytes, const std::string& folder) {
  limit_memory(RLIMIT_AS, memory_bytes);
  lower_limit(RLIMIT_FSIZE, kFileBytes);
  give_up_privileges();
  hide_files_but({{kRead, {folder}}});
  CallFilter().load();
}

// The system's libraries stay readable, because the driver loads its JIT compiler lazily. The driver names
// its threads by writing to /proc/self/task/TID/comm, and from version 570 does not start if it cannot.
void hide_files_from_gpu_driver(const std::string& folder) {
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  const char* more = std::getenv("LD_LIBRARY_PATH");  // NOLINT(concurrency-mt-unsafe): no thread changes it
  std::vector<std::string> readable = split(more != nullptr ? more : "", ":");
  readable.insert(readable.end(), {folder, "/lib", "/lib64", "/proc", "/sys", "/usr"});
  std::vector<std::string> changeable{"/dev/dxg", "/dev/null", "/proc/self/task"};
  std::error_code ignored;
  for (const std::filesystem::path& device : std::filesystem::directory_iterator("/dev", ignored)) {
    if (device.filename().string().starts_with("nvidia")) changeable.push_back(device);
  }
  hide_files_but({{kBrowse, readable}, {kRead, {"/dev/urandom", "/etc/ld.so.cache"}}, {kChange, changeable}});
}

// There is no memory limit, because the driver reserves terabytes of address space.
void enter_gpu_sandbox() {
  lower_limit(RLIMIT_FSIZE, kFileBytes);
  give_up_privileges();
  CallFilter filter;
  filter.allow(kForGpus);
  filter.allow_opening(O_ACCMODE | O_CREAT | O_TRUNC, O_RDWR);
  for (const scmp_datum_t type : kGpuIoctlTypes)
    filter.allow_if(SCMP_SYS(ioctl), {1, SCMP_CMP_MASKED_EQ, 0xff00, type});
  filter.cover_other_threads();  // The driver has already started threads.
  filter.load();
}

// An emulator reserves its guest's whole address space, so RLIMIT_AS cannot be used. Its memfds hold whole
// libraries, so they get a larger size limit.
void enter_emulators_sandbox(int64_t memory_bytes, const std::string& folder, const std::string& emulator) {
  limit_memory(RLIMIT_DATA, memory_bytes);
  lower_limit(RLIMIT_FSIZE, memory_bytes);
  give_up_privileges();
  hide_files_but(
      {{kRun,
        {folder, emulator, "/etc/ld.so.cache", "/lib", "/lib64", "/proc/self", "/proc/sys/vm", "/usr"}}});
  CallFilter filter;
  filter.allow(kForEmulators);
  filter.load();
}

// A model's files are hard links into the server's store, so nothing may change them. Landlock does not cover
// changes to modes or times, or truncation before Linux 6.2, so the seccomp filter refuses those calls.
void enter_compilers_sandbox(const CompilersPlaces& places) {
#if !__has_feature(thread_sanitizer)
  // Another thread would stay outside the sandbox, and it shares this thread's memory.
  if (std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task")) > 1)
    throw failure("a process with several threads cannot be confined");
#endif

  lower_limit(RLIMIT_CORE, 0);
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  std::vector<Grant> grants{
      {kRead, {"/proc/cpuinfo", "/proc/meminfo", "/proc/self", "/sys/devices/system/cpu", "/sys/fs/cgroup"}},
      {kBrowse, places.readable},
      {kOwn, places.writable}};
  CallFilter filter;
  filter.allow(kForCompilers);
  for (const int mode : {O_WRONLY, O_RDWR}) filter.allow_opening(O_ACCMODE, mode);
  if (!places.assembler.empty()) {
    grants.push_back(
        {kRun, {places.assembler, "/etc/ld.so.cache", "/lib", "/lib64", "/usr/lib", "/usr/lib64"}});
    filter.allow(kForChildren);
    // A pair of datagram sockets could send to other sockets too.
    filter.allow_if(SCMP_SYS(socketpair), {1, SCMP_CMP_EQ, SOCK_STREAM | SOCK_CLOEXEC, 0});
    filter.allow_if(SCMP_SYS(clone),
                    {0, SCMP_CMP_EQ, CLONE_VM | CLONE_VFORK | SIGCHLD, 0});  // Arm64's vfork.
  }
  hide_files_but(grants);
  filter.load();
}

bool kernel_has_landlock() {
  return syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION) > 0;
}

}  // namespace hone
