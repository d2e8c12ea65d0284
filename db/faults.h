// Inside this folder: which failed trials count against a schedule, as SQL.
//
// These are conditions on a trial `r` and its job `j`. They compare the trial with a row `w` that has the
// columns task, device, target, threads and codegen_version, as a winner does.
#pragma once

#include <string>

#include "db/records.h"

namespace hone::db {

// Whether a later pass has cleared the failure `r`. Only a default schedule (relative_cost = 1) can be
// cleared, because everything else falls back on it, and a failure in the whole model never is. The pass must
// be later both by date and by rowid, because clocks differ between merged logs.
inline const std::string kIsCleared =
    "instr(coalesce(r.detail, ''), '" + std::string(kInWholeModel) +
    "') <> 1 AND EXISTS ("
    "SELECT 1 FROM trials p INDEXED BY trials_by_task CROSS JOIN jobs k ON k.id = p.job "
    "WHERE p.task = r.task AND p.rowid > r.rowid AND p.relative_cost = 1 AND p.schedule = r.schedule AND "
    "p.status = 'ok' AND "
    "(p.measured_at >= r.measured_at OR r.measured_at > strftime('%Y-%m-%dT%H:%M:%fZ')) AND "
    "k.device IN (j.device, w.device) AND "
    "(k.target, k.threads, k.codegen_version) = (w.target, w.threads, w.codegen_version))";

// Whether `r` is a failure that still counts in `w`'s setting. Devices with one target run the same code, so
// a wrong result on one counts on all. A crash or a timeout counts only for its own device key.
inline const std::string kIsStandingFailure =
    "r.task = w.task AND r.status <> 'ok' AND (j.device = w.device OR r.status = 'wrong_result') AND "
    "(j.target, j.threads, j.codegen_version) = (w.target, w.threads, w.codegen_version) AND NOT (" +
    kIsCleared + ")";

inline const std::string kIsFailureOfSchedule = "r.schedule = w.schedule AND " + kIsStandingFailure;

inline const std::string kFailedTrials =
    "trials r INDEXED BY failures_by_task CROSS JOIN jobs j ON j.id = r.job";

inline const std::string kHasFailed =
    "EXISTS (SELECT 1 FROM " + kFailedTrials + " WHERE " + kIsFailureOfSchedule + ")";

}  // namespace hone::db
