// A measurement request (an Order) goes to one device after another until an answer can be trusted:
//
// - A malformed or impossibly fast answer is blamed on the device, and dropped.
// - The first candidate is the baseline for the others, and has usually passed before. So an answer that
//   fails it, or refuses the request, counts only once the key's other devices agree. Meanwhile the device
//   must pass a self-test again.
// - If the request has drafts (untrusted code), the first suspicious answer makes it a refusal instead, and
//   the tuner sends it again with code that the server compiled.
// - A device that disconnects after starting may have been killed by a candidate. After kMostLosses losses
//   the candidates are sent one by one, and one that still loses devices is reported as crashed.
//
// For example, a key has the agents A and B, and A fails the baseline. If B passes it, B's answer is used and
// A is blamed. If B fails it too, the failure stands. A key's only agent is asked twice.
#include "rpc_server/devices/delivery.h"

#include "proto/conversions.h"
#include "support/error.h"

namespace hone {
namespace {

constexpr int kMostLosses = 3;
constexpr size_t kMostOpinions = 8;

// Limits on plausible speed, in FLOP per nanosecond: far above any CPU core and any accelerator.
constexpr double kMostFlopOfThread = 1e4;
constexpr double kMostFlopOfAccelerator = 1e7;

const char* const kLost = "3 devices were lost while they measured it";

tuner::Measured checked(const DevicePool::Claim::Attempt& attempt, const Order& order) {
  constexpr size_t kLongestRefusal = 2000;
  const v1::Measured& answer = *attempt.answer;
  tuner::Measured measured{.refusal = answer.refusal().substr(0, kLongestRefusal), .agent = attempt.agent};
  if (!measured.refusal.empty()) return measured;
  if (answer.verdicts_size() != order.measure.candidates_size() + order.measure.libraries_size())
    throw failure("an answer has the wrong number of results");
  const double most_flop =
      attempt.has_accelerator ? kMostFlopOfAccelerator : kMostFlopOfThread * order.measure.threads();
  for (const v1::Verdict& message : answer.verdicts()) {
    const Verdict& verdict = measured.verdicts.emplace_back(from_message(message));
    if (verdict.status == TrialStatus::ok && verdict.cost * most_flop < order.least_flop)
      throw failure("a result is faster than the device can be");
  }
  return measured;
}

bool is_alarming(const tuner::Measured& measured) {
  return !measured.refusal.empty() || measured.verdicts.at(0).status != TrialStatus::ok;
}

bool is_doubtful(const DevicePool::Claim::Attempt& attempt, const Order& order) {
  try {
    return !attempt.answer->fault().empty() || is_alarming(checked(attempt, order));
  } catch (const Error&) {
    return true;
  }
}

// Retries a measurement request on the key's devices until an answer can be trusted. The result has neither
// verdicts nor a refusal if kMostLosses devices were lost while measuring it.
tuner::Measured insist(DevicePool::Claim& claim, const Order& order, const std::stop_token& stop) {
  DevicePool& pool = claim.pool();
  std::set<std::string> tried;
  std::set<std::string> accusers;
  size_t opinions = 0;
  const auto all_agree = [&] {
    ++opinions;
    return opinions >= kMostOpinions || (opinions > 1 && !claim.has_others(tried));
  };
  const auto blame_accusers = [&](const char* fault) {
    for (const std::string& accuser : accusers) pool.blame(accuser, fault);
  };
  for (int losses = 0;;) {
    const DevicePool::Claim::Attempt attempt = claim.attempt(order, tried, stop);
    const bool is_first_try = tried.insert(attempt.agent).second;
    if (!attempt.answer && !attempt.was_started) {
      pool.blame(attempt.agent, "it was lost before it started on a lease");
      continue;
    }
    if (order.has_drafts && attempt.answer && is_doubtful(attempt, order))
      return {.refusal = "a draft is in doubt", .agent = attempt.agent};
    // The request itself may cause the fault, so each device is blamed for it only once.
    if (!attempt.answer || !attempt.answer->fault().empty()) {
      const std::string fault =
          attempt.answer ? attempt.answer->fault().substr(0, 500) : "it was lost during a lease";
      if (is_first_try) pool.blame(attempt.agent, fault);
      if (attempt.answer && all_agree())
        throw failure("no device can measure; " + attempt.agent + ": " + fault);
      if (!attempt.answer && ++losses == kMostLosses) return {.agent = attempt.agent};
      continue;
    }
    tuner::Measured measured;
    try {
      measured = checked(attempt, order);
    } catch (const Error& error) {
      pool.blame(attempt.agent, error.what());
      continue;
    }
    if (!is_alarming(measured)) {
      pool.vouch_for(attempt.agent);
      blame_accusers("it failed code that passed at the next try");
      return measured;
    }
    accusers.insert(attempt.agent);
    if (all_agree()) {
      if (order.first_has_passed) blame_accusers("it failed code that had passed before");
      return measured;
    }
    pool.doubt(attempt.agent);
  }
}

bool is_lost(const tuner::Measured& measured) {
  return measured.verdicts.empty() && measured.refusal.empty();
}

// Measures the candidates in separate requests, to find which one crashes devices. Each is timed beside the
// first candidate that passed, and its cost is scaled as if all had been timed together.
tuner::Measured one_by_one(DevicePool::Claim& claim, const Order& order, const std::stop_token& stop) {
  tuner::Measured all;
  Order part = order;
  part.measure.clear_candidates();
  std::optional<double> first_cost;
  for (const std::string& candidate : order.measure.candidates()) {
    part.measure.add_candidates(candidate);
    part.first_has_passed = first_cost.has_value();
    tuner::Measured measured = insist(claim, part, stop);
    if (!measured.refusal.empty()) return measured;
    all.agent = measured.agent;
    Verdict& verdict = all.verdicts.emplace_back(is_lost(measured) ? Verdict{TrialStatus::crashed, kLost}
                                                                   : measured.verdicts.back());
    if (verdict.status == TrialStatus::ok && !first_cost) {
      first_cost = verdict.cost;
      continue;
    }
    if (verdict.status == TrialStatus::ok && !is_alarming(measured))
      verdict.cost *= first_cost.value_or(1) / measured.verdicts[0].cost;
    part.measure.mutable_candidates()->RemoveLast();
  }
  return all;
}

}  // namespace

tuner::Measured deliver(DevicePool::Claim& claim, const Order& order, const std::stop_token& stop) {
  tuner::Measured measured = insist(claim, order, stop);
  if (!is_lost(measured)) return measured;
  if (order.measure.candidates_size() > 1) return one_by_one(claim, order, stop);
  if (order.measure.candidates().empty()) return {.refusal = kLost, .agent = measured.agent};
  return {.verdicts = {{TrialStatus::crashed, kLost}}, .agent = measured.agent};
}

}  // namespace hone
