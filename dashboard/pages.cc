#include "dashboard/pages.h"

#include <algorithm>

#include "dashboard/sections.h"
#include "support/version.h"

namespace hone {

std::string_view style_sheet();  // style.css, embedded by this folder's CMakeLists.txt.

namespace dashboard {
namespace {

constexpr int64_t kListedJobs = 100;
constexpr size_t kReportedJobs = 10;

std::string page(const std::string& title, const std::string& home, bool reloads, const Html& content) {
  Html head = element("meta", {{"charset", "utf-8"}}) +
              element("meta", {{"http-equiv", "Content-Security-Policy"}, {"content", kContentPolicy}}) +
              element("meta", {{"name", "viewport"}, {"content", "width=device-width, initial-scale=1"}}) +
              element("link", {{"rel", "icon"}, {"href", "data:,"}}) + styled("title", "", title);
  if (reloads) head += element("meta", {{"http-equiv", "refresh"}, {"content", "5"}});
  const Html header =
      styled("header", "", styled("h1", "", element("a", {{"href", home}}, "hone")) + std::string(version()));
  return std::string(kPageStart) + "<html lang=\"en\"><head>" + head.markup() + "<style>" +
         std::string(style_sheet()) + "</style></head>" +
         styled("body", "", header + styled("main", "", content)).markup() + "</html>\n";
}

// Refreshes an unfinished job's state, because the log still says "running" if the job's process has died.
db::JobSummary as_it_is_now(const Sources& sources, db::JobSummary job) {
  if (!is_unfinished(job)) return job;
  const v1::JobStatus status = sources.job(job.id);
  job.state = status.state();
  job.error = status.error();
  return job;
}

std::vector<db::JobSummary> listed_jobs(const Sources& sources) {
  std::vector<db::JobSummary> jobs = db::newest_jobs(sources.query, kListedJobs);
  for (db::JobSummary& job : jobs) job = as_it_is_now(sources, job);
  return jobs;
}

}  // namespace

std::string overview_page(const Sources& sources) {
  return page("hone", "./", true,
              overview(sources, listed_jobs(sources), [](const std::string& job) { return "jobs/" + job; }));
}

std::string job_page(const Sources& sources, const std::string& id) {
  const db::JobSummary job = as_it_is_now(sources, db::summarize_job(sources.query, id));
  return page(job.model + " – hone", "../", is_unfinished(job), job_section(sources, job));
}

std::string report(const Sources& sources, const std::vector<std::string>& jobs) {
  Html content;
  std::vector<db::JobSummary> in_full;
  for (const std::string& id : jobs)
    in_full.push_back(as_it_is_now(sources, db::summarize_job(sources.query, id)));
  if (jobs.empty()) {
    const std::vector<db::JobSummary> listed = listed_jobs(sources);
    in_full = listed;
    in_full.resize(std::min(in_full.size(), kReportedJobs));
    content = overview(sources, listed, [&](const std::string& job) {
      return std::ranges::count(in_full, job, &db::JobSummary::id) > 0 ? "#job-" + job : "";
    });
  }
  for (const db::JobSummary& job : in_full) content += job_section(sources, job);
  return page("hone report", "#", false, content);
}

}  // namespace dashboard
}  // namespace hone
