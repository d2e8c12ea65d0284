// Inside the server: the server's state in Prometheus's text format. docs/operating.md lists the metrics.
#pragma once

#include "rpc_server/jobs/jobs.h"

namespace hone {

std::string render_metrics(const Farm& farm, const Jobs& jobs);

}  // namespace hone
