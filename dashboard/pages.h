// The dashboard: plain HTML, with no script and nothing to fetch.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "db/records.h"
#include "proto/tuning.pb.h"

namespace hone::dashboard {

// A log, and what only a running server knows.
struct Sources {
  db::Query query;
  std::function<std::vector<v1::DeviceStatus>()> devices;
  std::function<v1::JobStatus(const std::string& id)> job;
};

inline constexpr std::string_view kPageStart = "<!DOCTYPE html><!-- hone -->";
inline constexpr const char* kContentPolicy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

// For a server, at / and /jobs/ID. They reload themselves while they may change. An unknown job is bad input.
std::string overview_page(const Sources& sources);
std::string job_page(const Sources& sources, const std::string& id);

// One page with these jobs, or with none the overview and the newest jobs.
std::string report(const Sources& sources, const std::vector<std::string>& jobs);

}  // namespace hone::dashboard
