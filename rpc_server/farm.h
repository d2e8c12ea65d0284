// Inside the server: what all of a server's jobs and calls share.
#pragma once

#include <array>
#include <atomic>

#include "db/log.h"
#include "rpc_server/builders/builder_pool.h"
#include "rpc_server/builders/candidate_cache.h"
#include "rpc_server/compiling/workers.h"
#include "rpc_server/devices/device_pool.h"
#include "rpc_server/jobs/cost_models.h"
#include "rpc_server/store.h"

namespace hone {

enum class CandidateOrigin : uint8_t { cache, builder, server };
inline constexpr std::array kCandidateOriginNames{"cache", "builder", "server"};

struct Farm {
  Limits limits;
  db::Log log;
  Store store;
  DevicePool devices;
  Compilers compilers;
  BuilderPool builders{limits};
  CandidateCache candidates{limits.cache_bytes};
  CostModels cost_models;
  std::stop_source stopping;

  // Since the server started.
  std::array<std::atomic<int64_t>, kTrialStatusNames.size()> trials_by_status{};
  std::array<std::atomic<int64_t>, db::kJobStates.size()> ended_jobs_by_state{};
  std::array<std::atomic<int64_t>, kCandidateOriginNames.size()> candidates_by_origin{};
};

}  // namespace hone
