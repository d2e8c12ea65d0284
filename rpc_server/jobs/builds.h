// Inside the server: a library from the server's log, to send back or to time on a device.
#pragma once

#include "rpc_server/farm.h"

namespace hone {

// Writes the library's files into the empty `folder`.
v1::BuildSummary build_from_log(Farm& farm, const v1::BuildRequest& request,
                                const std::filesystem::path& folder, const std::stop_token& stop);

v1::BenchReply bench_from_log(Farm& farm, const v1::BuildRequest& request, const std::string& user,
                              const std::stop_token& stop);

}  // namespace hone
