// Inside this folder: the parts that pages are made of.
#pragma once

#include "dashboard/html.h"
#include "dashboard/pages.h"
#include "db/summaries.h"

namespace hone::dashboard {

// Returns the URL of a job's section, or "" if it has none.
using Links = std::function<std::string(const std::string& job)>;

Html overview(const Sources& sources, const std::vector<db::JobSummary>& jobs, const Links& links);
Html job_section(const Sources& sources, const db::JobSummary& job);

Html failures_of(const Sources& sources, const std::vector<db::JobSummary>& jobs);
// Nothing for a job with no error budget.
Html precision_section(const Sources& sources, const db::JobSummary& job);
Html trade_off_chart(std::vector<db::TradeOff> weighed, const db::TradeOff& shipped, const std::string& unit);
Html latency_chart(const std::vector<db::Milestone>& milestones, const std::string& unit);

// These give a dash for what is unknown.
std::string cost_text(std::optional<double> cost, const std::string& unit);
std::string speedup_text(std::optional<double> before, std::optional<double> after);

Html state_badge(const std::string& state);
std::string time_text(const std::string& logged);  // "2026-01-31 12:00"

inline bool is_unfinished(const db::JobSummary& job) {
  return job.state == "queued" || job.state == "running";
}

}  // namespace hone::dashboard
