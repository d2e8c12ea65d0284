#include "db/regression.h"

#include "db/connection.h"

namespace hone::db {
namespace {

// The finished jobs that are comparable with a given job and ended no later, including that job itself.
constexpr const char* kSeries = R"sql(
SELECT j.id, j.tuned_cost, j.default_cost, j.max_regression, j.model_hash || j.hone_version || j.codegen_version
FROM jobs own JOIN jobs j USING(options, device, target, threads, state)
WHERE state = 'done' AND own.max_regression IS NOT NULL AND j.tuned_cost > 0 AND j.default_cost > 0
  AND (j.model_hash = own.model_hash OR (j.user, j.model, j.name) = (own.user, own.model, own.name))
  AND (j.ended_at, j.rowid) <= (own.ended_at, own.rowid) AND own.id = )sql";

struct Result {
  std::string job;
  double cost = 0;
  double default_cost = 0;
  std::optional<double> limit;
  std::string code;  // Equal for jobs whose untuned libraries are the same.
};

// Each job also times the untuned library. If that is the same code in both jobs, the ratio of its two
// timings is the machine's drift, which is divided out.
Regression compare(const Result& earlier, const Result& later) {
  const double drift = earlier.code == later.code ? later.default_cost / earlier.default_cost : 1;
  return {earlier.job, earlier.cost, later.cost / drift / earlier.cost - 1, later.limit.value_or(0)};
}

}  // namespace

std::optional<Regression> regression_of(const Query& query, const std::string& job) {
  std::optional<Result> baseline;
  for (const Row& r : query(kSeries + literal(job) + " ORDER BY j.ended_at, j.rowid").rows) {
    const Result result{text(r[0]), number(r[1]).value_or(0), number(r[2]).value_or(0), number(r[3]),
                        text(r[4])};
    Regression found = baseline ? compare(*baseline, result) : Regression{.limit = result.limit.value_or(0)};
    if (result.job == job) return found;
    if (!result.limit || !found.is_excessive()) baseline = result;
  }
  return {};
}

}  // namespace hone::db
