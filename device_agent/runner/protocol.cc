#include "device_agent/runner/protocol.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <type_traits>

#include "support/error.h"

namespace hone::runner {
namespace {

static_assert(std::endian::native == std::endian::little, "numbers are copied to the wire as they are");

using Length = uint32_t;
constexpr Length kMaxFrameBytes = 256U << 20;

// Each message lists its fields once, for the writer and the reader alike.
void fields(auto& wire, Candidate& it) { wire(it.object); }
void fields(auto& wire, Library& it) { wire(it.path, it.name, it.steps); }
void fields(auto& wire, Request& it) { wire(it.workload, it.threads, it.effort, it.entries); }
void fields(auto& wire, Touching& it) { wire(it.entry, it.patience_ms); }
void fields(auto& wire, LastWords& it) { wire(it.detail); }
void fields(auto& wire, Verdict& it) { wire(it.status, it.detail, it.cost, it.peak, it.step_costs); }
void fields(auto& wire, Results& it) { wire(it.verdicts); }
void fields(auto& wire, Refusal& it) { wire(it.reason); }
void fields(auto& wire, Confinement& it) { wire(it.memory_bytes, it.folder, it.optional, it.probe, it.gpu); }
void fields(auto& wire, Lost& it) { wire(it.reason); }

void expect(bool well_formed) {
  if (!well_formed) throw failure("malformed message between the agent and the runner");
}

class Writer {
 public:
  void operator()(auto&... values) { (put(values), ...); }
  const std::string& bytes() const { return bytes_; }

 private:
  template <typename T>
  void put(T& value) {
    if constexpr (std::is_scalar_v<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else {
      fields(*this, value);
    }
  }
  void put(std::string& text) {
    put_length(text.size());
    bytes_ += text;
  }
  template <typename T>
  void put(std::vector<T>& items) {
    put_length(items.size());
    for (T& item : items) put(item);
  }
  template <typename... T>
  void put(std::variant<T...>& choice) {
    bytes_ += static_cast<char>(choice.index());
    std::visit([this](auto& chosen) { this->put(chosen); }, choice);
  }
  void put_length(size_t size) {
    auto length = static_cast<Length>(size);
    put(length);
  }

  std::string bytes_;
};

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}
  void operator()(auto&... values) { (get(values), ...); }
  bool at_end() const { return rest_.empty(); }

 private:
  template <typename T>
  void get(T& value) {
    if constexpr (std::is_scalar_v<T>) {
      value = number<T>();
    } else {
      fields(*this, value);
    }
  }
  void get(TrialStatus& status) {
    status = number<TrialStatus>();
    expect(static_cast<size_t>(status) < kTrialStatusNames.size());
  }
  void get(Effort& effort) {
    effort = number<Effort>();
    expect(effort == Effort::quick || effort == Effort::run_off);
  }
  void get(std::string& text) { text = take(number<Length>()); }
  template <typename T>
  void get(std::vector<T>& items) {
    for (auto left = number<Length>(); left > 0; --left) get(items.emplace_back());
  }
  template <typename... T>
  void get(std::variant<T...>& choice) {
    const size_t wanted = number<uint8_t>();
    expect(wanted < sizeof...(T));
    size_t index = 0;
    ((index++ == wanted ? get(choice.template emplace<T>()) : void()), ...);
  }

  template <typename T>
  T number() {
    T value;
    const std::string_view bytes = take(sizeof value);
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }
  std::string_view take(size_t count) {
    expect(count <= rest_.size());
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::string_view rest_;
};

Length body_length(const std::string& frame) {
  Length length = 0;
  std::memcpy(&length, frame.data(), sizeof length);
  expect(length <= kMaxFrameBytes);
  return length;
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return false;
    bytes.remove_prefix(written);
  }
  return true;
}

bool read_more(int fd, size_t count, std::string& bytes) {
  size_t filled = bytes.size();
  bytes.resize(filled + count);
  while (filled < bytes.size()) {
    const ssize_t got = read(fd, bytes.data() + filled, bytes.size() - filled);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) return false;
    filled += got;
  }
  return true;
}

}  // namespace

std::vector<std::string> confined_command(const std::string& runner_program, const Confinement& confinement) {
  std::vector<std::string> words{runner_program, std::string(kConfineFlag),
                                 std::to_string(confinement.memory_bytes), confinement.folder,
                                 std::to_string(confinement.optional)};
  words.insert(words.end(), confinement.probe.begin(), confinement.probe.end());
  return words;
}

std::string encode(const Message& message) {
  Message copy = message;  // `fields` is shared with the reader, so it needs a mutable message.
  Writer body;
  body(copy);
  if (body.bytes().size() > kMaxFrameBytes) throw failure("a message for the runner is over 256 MB");
  const auto length = static_cast<Length>(body.bytes().size());
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + body.bytes();
}

std::optional<Message> take_message(std::string& received) {
  if (received.size() < sizeof(Length)) return std::nullopt;
  const Length length = body_length(received);
  if (received.size() < sizeof(Length) + length) return std::nullopt;
  Reader reader(std::string_view(received).substr(sizeof(Length), length));
  Message message;
  reader(message);
  expect(reader.at_end());
  received.erase(0, sizeof(Length) + length);
  return message;
}

bool write_message(int fd, const Message& message) { return write_all(fd, encode(message)); }

std::optional<Message> read_message(int fd) {
  std::string frame;
  if (!read_more(fd, sizeof(Length), frame) || !read_more(fd, body_length(frame), frame)) return std::nullopt;
  return take_message(frame);
}

void write_last_words(int fd, std::string_view detail) {
  constexpr char kIndex = 2;
  static_assert(std::is_same_v<std::variant_alternative_t<kIndex, Message>, LastWords>);
  constexpr size_t kHead = sizeof(Length) + 1 + sizeof(Length);
  std::array<char, 512> frame{};
  const auto text_length = static_cast<Length>(std::min(detail.size(), frame.size() - kHead));
  const Length length = 1 + sizeof(Length) + text_length;
  std::memcpy(frame.data(), &length, sizeof length);
  frame[sizeof length] = kIndex;
  std::memcpy(&frame[sizeof length + 1], &text_length, sizeof text_length);
  std::copy_n(detail.begin(), text_length, &frame[kHead]);
  write_all(fd, {frame.data(), kHead + text_length});
}

}  // namespace hone::runner
