// The dashboard: plain HTML, with no script and nothing to fetch.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "db/records.h"
#include "proto/tuning.pb.h"

namespace hone::dashboard {

// Where the pages get their data: the log, and the live state that only a running server knows.
struct Sources {
  db::Query query;
  std::function<std::vector<v1::DeviceStatus>()> devices;
  std::function<v1::JobStatus(const std::string& id)> job;
};

inline constexpr std::string_view kPageStart = "<!DOCTYPE html><!-- hone -->";
inline constexpr const char* kContentPolicy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

// The pages that a server serves at / and /jobs/ID. They reload themselves while their contents may change.
// An unknown job is bad input.
std::string overview_page(const Sources& sources);
std::string job_page(const Sources& sources, const std::string& id);

// A single page with these jobs. If `jobs` is empty, it has the overview and the newest jobs.
std::string report(const Sources& sources, const std::vector<std::string>& jobs);

}  // namespace hone::dashboard
