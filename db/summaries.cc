#include "db/summaries.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "db/connection.h"
#include "db/questions.h"
#include "support/text.h"

namespace hone::db {
namespace {

std::vector<JobSummary> summaries_where(const Query& query, const std::string& rest) {
  const Table table = query(
      "SELECT id, model, options, device, target, threads, unit, state, error, user, started_at, "
      "default_cost, tuned_cost, "
      "(SELECT sum(count) FROM trial_counts WHERE job = id), "
      "(SELECT sum(count) FROM trial_counts WHERE job = id AND status <> 'ok'), output_error, name, label, "
      "size FROM jobs " +
      rest);
  std::vector<JobSummary> jobs;
  for (const Row& r : table.rows) {
    jobs.push_back({text(r[0]),
                    text(r[1]),
                    text(r[2]),
                    {text(r[3]), text(r[4]), whole(r[5])},
                    text(r[6]),
                    text(r[7]),
                    text(r[8]),
                    text(r[9]),
                    text(r[10]),
                    number(r[11]),
                    number(r[12]),
                    whole(r[13]),
                    whole(r[14]),
                    number(r[15]),
                    text(r[16]),
                    text(r[17]),
                    text(r[18])});
  }
  return jobs;
}

std::string without_numbers(std::string detail) {
  std::erase_if(detail, [](char letter) {
    return std::string_view("0123456789.+-e").find(letter) != std::string_view::npos;
  });
  return detail;
}

}  // namespace

int64_t count_jobs(const Query& query) { return whole(query("SELECT count(*) FROM jobs").rows.at(0)[0]); }

std::vector<JobSummary> newest_jobs(const Query& query, int64_t limit) {
  return summaries_where(query, "ORDER BY started_at DESC, rowid DESC LIMIT " + std::to_string(limit));
}

std::string complete_job_id(const Query& query, const std::string& start) {
  constexpr size_t kMostNamed = 4;
  std::vector<std::string> ids;
  // A prefix match: an id is a plain word, whose characters all sort before the tilde.
  for (const Row& row : query("SELECT id FROM jobs WHERE id BETWEEN " + literal(start) + " AND " +
                              literal(start + "~") + " ORDER BY id LIMIT " + std::to_string(kMostNamed + 1))
                            .rows)
    ids.push_back(text(row[0]));
  if (ids.empty() || start.empty())
    throw bad_input("there is no job " + start + "; `hone jobs list` shows them");
  if (ids.size() == 1 || ids[0] == start) return ids[0];
  if (ids.size() > kMostNamed) ids.back() = "others";
  throw bad_input("several jobs' ids start with " + start + ": " + list_in_words(ids));
}

std::string at_size(const std::string& size) {
  std::string words;
  const auto dims = nlohmann::ordered_json::parse(size.empty() ? "{}" : size);
  for (const auto& [name, value] : dims.items())
    words += (words.empty() ? " at " : ", ") + name + "=" + value.dump();
  return words;
}

JobSummary summarize_job(const Query& query, const std::string& id) {
  const std::vector<JobSummary> found = summaries_where(query, "WHERE id = " + literal(id));
  if (found.empty()) throw bad_input("there is no job " + id + "; `hone jobs list` shows them");
  return found[0];
}

std::vector<KernelSummary> kernels_of(const Query& query, const std::string& job) {
  const Table table =
      query("SELECT task, kind, shape, " + layout_under("schedule") +
            ", flop, bytes, nodes, count, schedule, source, cost, default_cost, least_cost, loops "
            "FROM plan_kernels JOIN tasks t ON key = task WHERE job = " +
            literal(job));
  std::vector<KernelSummary> kernels;
  for (const Row& r : table.rows) {
    kernels.push_back({{.key = text(r[0]),
                        .kind = text(r[1]),
                        .shape = text(r[2]),
                        .layout = text(r[3]),
                        .flop = whole(r[4]),
                        .bytes = whole(r[5])},
                       {text(r[0]), nlohmann::json::parse(text(r[6])), whole(r[7]), text(r[8]), text(r[9]),
                        number(r[10]), number(r[11]), number(r[12]), text(r[13])}});
  }
  return kernels;
}

std::vector<PlanCover> covers_of(const Query& query, const std::string& job) {
  const Table table = query(
      "SELECT region, shape, count, cover, is_chosen, is_default, cost, cost_in_model FROM plan_covers WHERE "
      "job = " +
      literal(job) + " ORDER BY region, cost IS NULL, cost");
  std::vector<PlanCover> covers;
  for (const Row& r : table.rows) {
    covers.push_back({text(r[0]), text(r[1]), whole(r[2]), text(r[3]), whole(r[4]) != 0, whole(r[5]) != 0,
                      number(r[6]), number(r[7])});
  }
  return covers;
}

std::vector<PlanLayer> layers_of(const Query& query, const std::string& job, bool with_scales) {
  const Table table = query(std::string("SELECT layer, shape, precision, error, cost, float_cost, ") +
                            (with_scales ? "scales" : "'{}'") +
                            " FROM plan_layers WHERE job = " + literal(job) + " ORDER BY position");
  std::vector<PlanLayer> layers;
  for (const Row& r : table.rows) {
    layers.push_back({text(r[0]), text(r[1]), text(r[2]), number(r[3]).value_or(0), number(r[4]).value_or(0),
                      number(r[5]).value_or(0), text(r[6])});
  }
  return layers;
}

std::vector<TradeOff> trade_offs_of(const Query& query, const std::string& job) {
  const Table table = query("SELECT cost, error, is_measured FROM trade_offs WHERE job = " + literal(job) +
                            " ORDER BY position");
  std::vector<TradeOff> points;
  for (const Row& r : table.rows)
    points.push_back({number(r[0]).value_or(0), number(r[1]).value_or(0), whole(r[2]) != 0});
  return points;
}

std::vector<Milestone> milestones_of(const Query& query, const std::string& job) {
  const Table table =
      query("SELECT seconds, cost FROM milestones WHERE job = " + literal(job) + " ORDER BY seconds");
  std::vector<Milestone> milestones;
  for (const Row& r : table.rows) milestones.push_back({number(r[0]).value_or(0), number(r[1]).value_or(0)});
  return milestones;
}

std::vector<Cause> causes_of_failure(const Query& query, const std::vector<JobSummary>& jobs) {
  std::map<std::string, Cause> by_wording;
  int64_t left = kMostFailuresRead;
  for (const JobSummary& job : jobs) {
    if (job.failures == 0 || left == 0) continue;
    const Table table = query(
        "SELECT status, substr(detail, 1, 300), task FROM trials INDEXED BY failed_trials WHERE status <> "
        "'ok' AND job = " +
        literal(job.id) + " ORDER BY rowid DESC LIMIT " + std::to_string(left));
    left -= std::ssize(table.rows);
    for (const Row& r : table.rows)
      ++by_wording
            .try_emplace(text(r[0]) + without_numbers(text(r[1])), Cause{text(r[0]), text(r[1]), text(r[2])})
            .first->second.count;
  }
  std::vector<Cause> causes;
  for (const auto& entry : by_wording) causes.push_back(entry.second);
  std::ranges::sort(causes, std::greater(), &Cause::count);
  return causes;
}

}  // namespace hone::db
