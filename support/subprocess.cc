// The kernel sends a parent-death signal when the *thread* that made the child ends, and posix_spawn cannot
// ask for one. So each child has a thread of its own, which starts it with vfork and lives until it has
// ended.
#include "support/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <condition_variable>
#include <csignal>
#include <cstring>
#include <mutex>
#include <thread>

#include "support/error.h"
#include "support/files.h"

namespace hone {
namespace fs = std::filesystem;
namespace {

// All that the child needs between vfork and exec, where it may not allocate.
struct Launch {
  const char* program = nullptr;
  std::vector<char*> arguments;
  std::vector<char*> environment;
  const char* folder = nullptr;
  int channel = -1;
  int errors = -1;
  bool own_group = false;
  pid_t parent = 0;
  volatile int error = 0;  // Set by the child, which shares this memory, if it cannot exec.
};

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_with(const std::vector<std::string>& changes) {
  std::vector<std::string> all = changes;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::strcspn(*entry, "=") + 1);
    if (name == "HONE_TOKEN=") continue;
    if (std::ranges::none_of(changes, [&](const std::string& change) { return change.starts_with(name); })) {
      all.emplace_back(*entry);
    }
  }
  return all;
}

// Duplicates a descriptor to 3 or above, so that setting up the child's standard streams cannot overwrite it.
Descriptor above_standard_streams(const Descriptor& made) {
  Descriptor moved(made.is_open() ? ::fcntl(made.number(), F_DUPFD_CLOEXEC, 3) : -1);
  if (!moved.is_open()) throw system_failure("cannot make a stream for a child process", errno);
  return moved;
}

[[noreturn]] void become(Launch& launch) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != launch.parent) ::_exit(127);
  if (launch.own_group) ::setpgid(0, 0);
  ::dup2(launch.channel, STDIN_FILENO);
  ::dup2(launch.channel, STDOUT_FILENO);
  if (launch.errors >= 0) ::dup2(launch.errors, STDERR_FILENO);
  ::closefrom(3);
  for (int number = 1; number < NSIG; ++number) static_cast<void>(::signal(number, SIG_DFL));
  sigset_t none;
  ::sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
  if (launch.folder == nullptr || ::chdir(launch.folder) == 0) {
    ::execve(launch.program, launch.arguments.data(), launch.environment.data());
  }
  launch.error = errno;
  ::_exit(127);
}

[[gnu::noinline]] pid_t start(Launch& launch) {
  // NOLINTBEGIN(*vfork*,*Vfork*,bugprone-unsafe-functions): `become` makes only system calls.
  const pid_t pid = ::vfork();
  if (pid == 0) become(launch);
  // NOLINTEND(*vfork*,*Vfork*,bugprone-unsafe-functions)
  if (pid < 0) launch.error = errno;
  return pid;
}

bool becomes_ready(const Descriptor& socket, int16_t event, Deadline deadline) {
  while (true) {
    const int64_t left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now()).count();
    pollfd watched{.fd = socket.number(), .events = event};
    if (::poll(&watched, 1, static_cast<int>(std::clamp<int64_t>(left, 0, 60'000))) > 0) return true;
    if (left <= 0) return false;
  }
}

}  // namespace

class Subprocess::Child {
 public:
  Child(const std::vector<std::string>& command, const SpawnOptions& options)
      : own_group_(options.own_group) {
    const std::string& name = command.at(0);
    const auto program = name.find('/') == std::string::npos ? find_program(name) : fs::absolute(name);
    if (!program) throw failure("cannot start " + name + ": it is not on the PATH");

    std::array<int, 2> ends{-1, -1};
    ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
    const Descriptor far_end = above_standard_streams(Descriptor(ends[1]));
    socket = above_standard_streams(Descriptor(ends[0]));
    if (options.capture_errors)
      errors = above_standard_streams(Descriptor(::memfd_create("stderr", MFD_CLOEXEC)));

    const std::vector<std::string> environment = environment_with(options.environment);
    Launch launch{.program = program->c_str(),
                  .arguments = c_strings(command),
                  .environment = c_strings(environment),
                  .folder = options.folder.empty() ? nullptr : options.folder.c_str(),
                  .channel = far_end.number(),
                  .errors = errors.number(),
                  .own_group = options.own_group,
                  .parent = ::getpid()};
    keeper_ = std::jthread([this, &launch] { keep(launch); });
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return pid != 0; });
    if (launch.error != 0) throw system_failure("cannot start " + name, launch.error);
  }

  ~Child() { signal(SIGKILL); }

  void signal(int number) {
    const std::scoped_lock lock(mutex_);
    if (!ending_) ::kill(own_group_ ? -pid : pid, number);
  }

  std::optional<Ending> wait_until(Deadline deadline) {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, deadline, [&] { return ending_.has_value(); });
    return ending_;
  }

  // Appends to `unread`.
  Transfer receive(Deadline deadline) {
    if (!becomes_ready(socket, POLLIN, deadline)) return Transfer::timed_out;
    std::array<char, size_t{1} << 16> piece;  // NOLINT(*-member-init)
    const ssize_t count = ::recv(socket.number(), piece.data(), piece.size(), MSG_DONTWAIT);
    if (count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN)) return Transfer::closed;
    if (count > 0) unread.append(piece.data(), count);
    return Transfer::done;
  }

  pid_t pid = 0;
  Descriptor socket;
  Descriptor errors;
  std::string unread;

 private:
  void keep(Launch& launch) {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, nullptr);
    const pid_t started = start(launch);
    {
      const std::scoped_lock lock(mutex_);
      pid = started;
    }
    changed_.notify_all();
    if (started < 0) return;

    // The pid stays ours until the child is reaped, which happens under the lock that `signal` takes.
    siginfo_t info{};
    while (::waitid(P_PID, started, &info, WEXITED | WNOWAIT) != 0 && errno == EINTR) {
    }
    const std::scoped_lock lock(mutex_);
    ::waitpid(started, nullptr, 0);
    ending_ =
        info.si_code == CLD_EXITED ? Ending{.status = info.si_status} : Ending{.signal = info.si_status};
    changed_.notify_all();
  }

  bool own_group_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Ending> ending_;
  std::jthread keeper_;
};

std::string to_string(const Ending& ending) {
  if (ending.signal == 0) return "exited with status " + std::to_string(ending.status);
  const char* name = ::sigabbrev_np(ending.signal);
  if (name == nullptr) return "was killed by signal " + std::to_string(ending.signal);
  return std::string("was killed by SIG") + name + " (" + ::sigdescr_np(ending.signal) + ")";
}

Subprocess::Subprocess(const std::vector<std::string>& command, const SpawnOptions& options)
    : child_(std::make_unique<Child>(command, options)) {}
Subprocess::Subprocess(Subprocess&&) noexcept = default;
Subprocess& Subprocess::operator=(Subprocess&&) noexcept = default;
Subprocess::~Subprocess() = default;

int Subprocess::pid() const { return child_->pid; }

Transfer Subprocess::write(std::string_view bytes, Deadline deadline) {
  while (!bytes.empty()) {
    if (!becomes_ready(child_->socket, POLLOUT, deadline)) return Transfer::timed_out;
    const ssize_t count =
        ::send(child_->socket.number(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR && errno != EAGAIN) return Transfer::closed;
    if (count > 0) bytes.remove_prefix(count);
  }
  return Transfer::done;
}

void Subprocess::close_input() { ::shutdown(child_->socket.number(), SHUT_WR); }

Transfer Subprocess::read(size_t count, std::string& bytes, Deadline deadline) {
  while (child_->unread.size() < count) {
    if (const Transfer result = child_->receive(deadline); result != Transfer::done) return result;
  }
  bytes = std::move(child_->unread);
  child_->unread = bytes.substr(count);
  bytes.resize(count);
  return Transfer::done;
}

Transfer Subprocess::read_line(std::string& line, Deadline deadline) {
  size_t searched = 0;
  while (child_->unread.find('\n', searched) == std::string::npos) {
    searched = child_->unread.size();
    if (const Transfer result = child_->receive(deadline); result != Transfer::done) return result;
  }
  read(child_->unread.find('\n', searched) + 1, line);
  line.pop_back();
  return Transfer::done;
}

Transfer Subprocess::read_to_end(std::string& bytes, Deadline deadline) {
  while (child_->receive(deadline) != Transfer::closed) {
    if (std::chrono::steady_clock::now() >= deadline) return Transfer::timed_out;
  }
  return read(child_->unread.size(), bytes);
}

std::string Subprocess::errors() const {
  std::string text;
  std::array<char, 4096> piece{};
  while (true) {
    const ssize_t count =
        ::pread(child_->errors.number(), piece.data(), piece.size(), static_cast<off_t>(text.size()));
    if (count <= 0) return text;
    text.append(piece.data(), count);
  }
}

void Subprocess::signal(int number) { child_->signal(number); }

std::optional<Ending> Subprocess::wait_until(Deadline deadline) { return child_->wait_until(deadline); }

Ending Subprocess::wait() {
  while (true) {
    if (const auto ending = wait_until(after(std::chrono::hours(1)))) return *ending;
  }
}

Ending Subprocess::kill() {
  signal(SIGKILL);
  return wait();
}

ProgramResult run_program(const std::vector<std::string>& command, SpawnOptions options, Deadline deadline) {
  options.capture_errors = true;
  Subprocess child(command, options);
  child.close_input();
  std::string output;
  const bool drained = child.read_to_end(output, deadline) == Transfer::done;
  const std::optional<Ending> ending = child.wait_until(deadline);
  if (!drained || !ending) throw failure(command.front() + " did not end in time");
  return {.ending = *ending, .output = std::move(output), .errors = child.errors()};
}

std::optional<fs::path> find_program(const std::string& name) {
  const char* variable = secure_getenv("PATH");
  std::string_view folders = variable != nullptr ? variable : "/usr/bin:/bin";
  while (!folders.empty()) {
    const std::string_view folder = folders.substr(0, folders.find(':'));
    folders.remove_prefix(std::min(folder.size() + 1, folders.size()));
    const fs::path path = fs::path(folder) / name;
    std::error_code ignored;
    if (fs::is_regular_file(path, ignored) && ::access(path.c_str(), X_OK) == 0) return fs::absolute(path);
  }
  return std::nullopt;
}

fs::path this_program() {
  // The kernel marks the path of a program that was rebuilt or upgraded while it ran.
  constexpr std::string_view kReplaced = " (deleted)";
  std::string path = fs::read_symlink("/proc/self/exe").string();
  if (path.ends_with(kReplaced)) path.resize(path.size() - kReplaced.size());
  return path;
}

fs::path sibling_program(const std::string& name) {
  fs::path path = this_program().replace_filename(name);
  if (!fs::exists(path)) throw failure(path.string() + " is missing; keep hone's programs in one folder");
  return path;
}

}  // namespace hone
