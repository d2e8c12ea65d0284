#include "rpc_server/builders/builder_pool.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "proto/channel.h"
#include "rpc_server/watchdog.h"
#include "support/error.h"

namespace hone {
namespace {

// Candidates outstanding for each core of a builder: one compiling and one queued, to hide network latency.
constexpr int kOwedForEachCore = 2;

constexpr int kFaultsToQuarantine = 3;
constexpr size_t kMostExpelled = 1000;
constexpr size_t kLongestError = 500;
// A compiled candidate's size is limited because a whole batch goes to an agent in one message.
constexpr size_t kLargestObject = kMaxMessageBytes / 16;

}  // namespace

BuilderPool::BuilderPool(const Limits& limits)
    : limits_(limits), watchdog_(start_watchdog(limits, [this] { watch(); })) {}

void BuilderPool::assign() {
  for (Batch* batch : batches_) {
    for (size_t index = 0; index < batch->items_.size(); ++index) {
      Batch::Item& item = batch->items_[index];
      if (item.state != Batch::State::open) continue;
      const auto roomiest =
          std::ranges::max_element(builders_, {}, [](const auto& entry) { return entry.second->room(); });
      if (roomiest == builders_.end() || roomiest->second->room() <= 0) return;
      Connection& builder = *roomiest->second;
      v1::Candidate& order = builder.unsent_.emplace_back();
      order.set_lease(++last_number_);
      order.set_request(item.request);
      batch->set_state(index, Batch::State::lent);
      item.loan = &(builder.owed_[order.lease()] = {batch, index});
      item.due = after(limits_.silence_seconds);
      builder.has_order_.notify_one();
    }
  }
}

void BuilderPool::drop(Connection& builder) {
  if (builders_.erase(builder.id_) == 0) return;
  spdlog::info("builder {} left, after {} candidates", builder.name_, builder.compiled_);
  for (const auto& [lease, loan] : builder.owed_) {
    if (loan.batch == nullptr) continue;
    const bool was_lost = std::exchange(loan.batch->items_[loan.index].was_lost, true);
    loan.batch->set_state(loan.index, was_lost ? Batch::State::returned : Batch::State::open);
  }
  assign();
}

void BuilderPool::watch() {
  const std::scoped_lock lock(mutex_);
  const Deadline now = after(0.0);
  for (auto entry = builders_.begin(); entry != builders_.end();) {
    Connection& builder = *(entry++)->second;
    if (now < builder.silent_at_) continue;
    spdlog::warn("builder {} has gone silent", builder.name_);
    builder.hang_up_();
    drop(builder);
  }
  for (Batch* batch : batches_) {
    for (size_t index = 0; index < batch->items_.size(); ++index) {
      const Batch::Item& item = batch->items_[index];
      if (item.state == Batch::State::lent && now > item.due) batch->set_state(index, Batch::State::returned);
    }
  }
}

void BuilderPool::expel(uint64_t builder, const std::string& task) {
  const std::scoped_lock lock(mutex_);
  if (!builders_.contains(builder)) return;
  Connection& culprit = *builders_.at(builder);
  const std::string reason = "its code for " + task + " is not what the server's compiler gives";
  spdlog::warn("builder {} is sent away: {}", culprit.name_, reason);
  if (expelled_.size() == kMostExpelled) expelled_.pop_front();
  expelled_.emplace_back(culprit.hello_.instance(), reason);
  culprit.hang_up_();
  drop(culprit);
}

void BuilderPool::blame(uint64_t builder, const std::string& error) {
  const std::scoped_lock lock(mutex_);
  if (!builders_.contains(builder)) return;
  Connection& culprit = *builders_.at(builder);
  if (++culprit.faults_ < kFaultsToQuarantine || after(0.0) < culprit.resting_until_) return;
  culprit.reason_ = std::to_string(culprit.faults_) + " faults in a row, the last: " + error;
  culprit.resting_until_ = after(limits_.quarantine_seconds);
  spdlog::warn("builder {} is quarantined: {}", culprit.name_, culprit.reason_);
}

int64_t BuilderPool::cores() const {
  const std::scoped_lock lock(mutex_);
  const Deadline now = after(0.0);
  int64_t sum = 0;
  for (const auto& [id, builder] : builders_)
    sum += now < builder->resting_until_ ? 0 : builder->hello_.cores();
  return sum;
}

std::vector<v1::BuilderStatus> BuilderPool::statuses() const {
  const std::scoped_lock lock(mutex_);
  std::vector<v1::BuilderStatus> all;
  for (const auto& [id, builder] : builders_) {
    v1::BuilderStatus& status = all.emplace_back();
    const bool rests = after(0.0) < builder->resting_until_;
    status.set_name(builder->name_);
    status.set_cores(builder->hello_.cores());
    status.set_state(rests ? "quarantined" : builder->owed_.empty() ? "idle" : "busy");
    status.set_compiled(builder->compiled_);
    if (rests) status.set_reason(builder->reason_);
  }
  std::ranges::sort(all, {},
                    [](const v1::BuilderStatus& status) -> const std::string& { return status.name(); });
  return all;
}

BuilderPool::Demand::Demand(BuilderPool& pool) : pool_(pool) {
  const std::scoped_lock lock(pool_.mutex_);
  ++pool_.demands_;
}

BuilderPool::Demand::~Demand() {
  const std::scoped_lock lock(pool_.mutex_);
  --pool_.demands_;
  pool_.wanted_at_ = after(0.0);
}

BuilderPool::Connection::Connection(BuilderPool& pool, v1::BuilderHello hello, std::function<void()> hang_up)
    : pool_(pool),
      hello_(std::move(hello)),
      hang_up_(std::move(hang_up)),
      name_(hello_.name()),
      silent_at_(after(pool.limits_.silence_seconds)) {
  const std::scoped_lock lock(pool_.mutex_);
  for (const auto& [instance, reason] : pool_.expelled_) {
    if (instance == hello_.instance()) throw bad_input(reason);
  }
  const auto find = [&](const auto& test) -> Connection* {
    const auto found =
        std::ranges::find_if(pool_.builders_, [&](const auto& entry) { return test(*entry.second); });
    return found == pool_.builders_.end() ? nullptr : found->second;
  };
  if (Connection* earlier =
          find([&](const Connection& other) { return other.hello_.instance() == hello_.instance(); })) {
    earlier->hang_up_();
    pool_.drop(*earlier);
  }
  for (int number = 2; find([&](const Connection& other) { return other.name_ == name_; }) != nullptr;
       ++number)
    name_ = hello_.name() + "-" + std::to_string(number);
  id_ = ++pool_.last_number_;
  pool_.builders_[id_] = this;
  spdlog::info("builder {} connected, with {} cores", name_, hello_.cores());
  pool_.assign();
}

BuilderPool::Connection::~Connection() {
  const std::scoped_lock lock(pool_.mutex_);
  pool_.drop(*this);
}

double BuilderPool::Connection::room() const {
  if (faults_ >= kFaultsToQuarantine && after(0.0) < resting_until_) return 0;
  return 1 - static_cast<double>(owed_.size()) / (kOwedForEachCore * hello_.cores());
}

bool BuilderPool::Connection::hear(v1::BuilderMessage& message) {
  const std::scoped_lock lock(pool_.mutex_);
  if (!pool_.builders_.contains(id_)) return false;
  silent_at_ = after(pool_.limits_.silence_seconds);
  if (const auto owed = owed_.find(message.compiled().lease()); owed != owed_.end()) {
    v1::Compiled& compiled = *message.mutable_compiled();
    if (compiled.object().size() > kLargestObject) compiled.set_error("its object is too large");
    const bool has_code = compiled.error().empty() && !compiled.object().empty();
    if (const Loan loan = owed->second; loan.batch != nullptr) {
      loan.batch->items_[loan.index].answer = {id_, std::move(*compiled.mutable_object()),
                                               compiled.error().substr(0, kLongestError)};
      loan.batch->set_state(loan.index, has_code ? Batch::State::settled : Batch::State::returned);
    }
    owed_.erase(owed);
    compiled_ += has_code ? 1 : 0;
    if (has_code && after(0.0) >= resting_until_) faults_ = 0;
  }
  pool_.assign();
  return hello_.idle_seconds() <= 0 || pool_.demands_ > 0 ||
         after(-hello_.idle_seconds()) < std::max(joined_at_, pool_.wanted_at_);
}

std::optional<v1::Candidate> BuilderPool::Connection::await_order(const std::stop_token& stop) {
  std::unique_lock lock(pool_.mutex_);
  if (!has_order_.wait(lock, stop, [&] { return !unsent_.empty(); })) return {};
  v1::Candidate order = std::move(unsent_.front());
  unsent_.pop_front();
  return order;
}

BuilderPool::Batch::Batch(BuilderPool& pool, std::vector<std::string> requests, bool for_builders)
    : pool_(pool) {
  items_.reserve(requests.size());
  for (std::string& request : requests)
    items_.push_back({std::move(request), for_builders ? State::open : State::returned});
  const std::scoped_lock lock(pool_.mutex_);
  pool_.batches_.push_back(this);
  pool_.assign();
}

BuilderPool::Batch::~Batch() {
  const std::scoped_lock lock(pool_.mutex_);
  for (size_t index = 0; index < items_.size(); ++index) set_state(index, State::settled);
  pool_.batches_.remove(this);
}

bool BuilderPool::Batch::has(State state) const {
  return std::ranges::count(items_, state, &Item::state) > 0;
}

void BuilderPool::Batch::set_state(size_t index, State state) {
  if (Loan* loan = std::exchange(items_[index].loan, nullptr)) loan->batch = nullptr;
  items_[index].state = state;
  const bool has_work = has(State::open) || has(State::returned);
  if (!has_work) nothing_to_take_.request_stop();
  if (has_work || !has(State::lent)) changed_.notify_all();
}

bool BuilderPool::Batch::is_with_builders() const {
  const std::scoped_lock lock(pool_.mutex_);
  return has(State::lent);
}

std::optional<std::stop_token> BuilderPool::Batch::await_work(const std::stop_token& stop) {
  std::unique_lock lock(pool_.mutex_);
  const auto has_work = [&] { return has(State::open) || has(State::returned); };
  changed_.wait(lock, stop, [&] { return has_work() || !has(State::lent); });
  if (stop.stop_requested()) throw interruption();
  if (!has_work()) return {};
  nothing_to_take_ = {};
  return nothing_to_take_.get_token();
}

std::optional<size_t> BuilderPool::Batch::take() {
  const std::scoped_lock lock(pool_.mutex_);
  for (const State state : {State::returned, State::open}) {
    const auto found = std::ranges::find(items_, state, &Item::state);
    if (found == items_.end()) continue;
    const size_t index = found - items_.begin();
    set_state(index, State::settled);
    return index;
  }
  return {};
}

}  // namespace hone
