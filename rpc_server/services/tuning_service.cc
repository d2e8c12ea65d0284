#include <spdlog/spdlog.h>

#include <fstream>
#include <thread>

#include "proto/conversions.h"
#include "proto/file_chunks.h"
#include "proto/tuning.grpc.pb.h"
#include "rpc_server/jobs/builds.h"
#include "rpc_server/planning/faults.h"
#include "rpc_server/services/services.h"
#include "rpc_server/services/statuses.h"
#include "support/sleep.h"
#include "support/version.h"

namespace hone {
namespace {

using grpc::ServerContext;
using grpc::ServerWriter;
using grpc::Status;

constexpr db::QueryLimits kQueryLimits{.rows = 100'000, .seconds = 30, .bytes = kMaxMessageBytes / 2};
constexpr double kSecondsBetweenStatuses = 0.05;

// A stop token for one call. It stops when the caller disconnects, its token is revoked, or the server stops.
class CallStop {
 public:
  CallStop(const ServerContext& context, const Gate& gate, const std::stop_token& server)
      : with_server_(server, [this] { source_.request_stop(); }),
        watcher_([this, &context, &gate](const std::stop_token& ended) {
          while (sleep_for(0.1, ended)) {
            if (context.IsCancelled() || !gate.recheck(context).ok()) source_.request_stop();
          }
        }) {}

  std::stop_token token() const { return source_.get_token(); }

 private:
  std::stop_source source_;
  std::stop_callback<std::function<void()>> with_server_;
  std::jthread watcher_;
};

void convert(const db::Table& table, v1::QueryReply& reply) {
  reply.mutable_columns()->Add(table.columns.begin(), table.columns.end());
  for (const std::vector<db::Cell>& cells : table.rows) {
    v1::Row& row = *reply.add_rows();
    for (const db::Cell& cell : cells) {
      v1::Cell& message = *row.add_cells();
      if (const auto* integer = std::get_if<int64_t>(&cell)) message.set_integer(*integer);
      if (const auto* real = std::get_if<double>(&cell)) message.set_real(*real);
      if (const auto* text = std::get_if<std::string>(&cell)) message.set_text(*text);
    }
  }
}

class TuningService : public v1::Tuning::Service {
 public:
  TuningService(Farm& farm, Jobs& jobs, const Gate& gate) : farm_(farm), jobs_(jobs), gate_(gate) {}

  Status Handshake(ServerContext* context, const v1::Version* request, v1::ServerFacts* reply) override {
    return answer(gate_, *context, [&] {
      if (request->protocol() > kClientProtocol) {
        throw failure("this is hone " + request->hone_version() + " and the server is hone " + version() +
                      ", which is too old for it; upgrade the server");
      }
      reply->mutable_version()->set_protocol(kClientProtocol);
      reply->mutable_version()->set_hone_version(version());
      reply->set_max_upload_bytes(std::min(farm_.limits.upload_bytes, farm_.limits.store_bytes));
    });
  }

  Status Upload(ServerContext* context, grpc::ServerReader<v1::FileChunk>* chunks,
                v1::Empty* /*reply*/) override {
    return answer(gate_, *context, [&] {
      farm_.store.keep_upload([&](v1::FileChunk& chunk) { return read(*context, *chunks, chunk); });
    });
  }

  Status FindMissing(ServerContext* context, const v1::Hashes* request, v1::Hashes* reply) override {
    return answer(gate_, *context, [&] {
      for (const std::string& hash : request->sha256()) {
        if (!farm_.store.has(hash)) reply->add_sha256(hash);
      }
    });
  }

  Status Submit(ServerContext* context, const v1::JobRequest* request, v1::JobId* reply) override {
    return answer(gate_, *context, [&] {
      v1::JobRequest job = *request;
      const db::Caller caller = gate_.caller_of(*context);
      job.set_user(!caller.name.empty() ? caller.name : job.user().empty() ? "anonymous" : job.user());
      reply->set_id(jobs_.submit(job, CallStop(*context, gate_, farm_.stopping.get_token()).token()));
      db::require_owner(caller, reply->id(), farm_.log.require_job(reply->id()).user, "submit it again");
    });
  }

  Status Watch(ServerContext* context, const v1::JobId* request,
               ServerWriter<v1::JobStatus>* statuses) override {
    Status ending;
    const Status status = answer(gate_, *context, [&] {
      const std::shared_ptr<Job> job = jobs_.find(request->id());
      for (uint64_t seen = 0; !context->IsCancelled() && (ending = gate_.recheck(*context)).ok();) {
        const std::optional<v1::JobStatus> now =
            job ? job->wait_for_change(seen) : status_of_job(farm_, jobs_, request->id());
        if (now && (!statuses->Write(*now) || has_ended(*now))) return;
        std::this_thread::sleep_for(std::chrono::duration<double>(job ? kSecondsBetweenStatuses : 1));
      }
    });
    return status.ok() ? ending : status;
  }

  Status Cancel(ServerContext* context, const v1::JobId* request, v1::Empty* /*reply*/) override {
    return answer(gate_, *context, [&] {
      const db::Caller caller = gate_.caller_of(*context);
      db::require_owner(caller, request->id(), farm_.log.require_job(request->id()).user, "cancel it");
      jobs_.cancel(request->id());
      if (!caller.name.empty()) spdlog::info("{} cancels job {}", caller.name, request->id());
    });
  }

  Status Forget(ServerContext* context, const v1::JobId* request, v1::Empty* /*reply*/) override {
    return answer(gate_, *context, [&] { jobs_.forget(request->id(), gate_.caller_of(*context)); });
  }

  Status GetJob(ServerContext* context, const v1::JobId* request, v1::JobStatus* reply) override {
    return answer(gate_, *context, [&] { *reply = status_of_job(farm_, jobs_, request->id()); });
  }

  Status ListJobs(ServerContext* context, const v1::Empty* /*request*/, v1::JobList* reply) override {
    return answer(gate_, *context, [&] {
      const std::map<std::string, v1::JobStatus> live = jobs_.statuses();
      for (const db::Job& job : farm_.log.jobs()) {
        v1::JobStatus& status = *reply->add_jobs();
        describe_job(job, status);
        // The live status may be ahead of the log: on a full disk, a job's end cannot be logged.
        const auto known = live.find(job.id);
        if (known == live.end() || has_ended(status)) continue;
        status.set_activity(known->second.activity());
        if (has_ended(known->second)) status = known->second;
      }
    });
  }

  Status Fetch(ServerContext* context, const v1::JobId* request,
               ServerWriter<v1::FileChunk>* chunks) override {
    return answer(gate_, *context, [&] {
      require_sound_plan(farm_.log, request->id());
      const auto folder = farm_.store.find_library(request->id());
      if (!folder) {
        throw bad_input("this server does not hold the library of job " + request->id() +
                        "; `hone build MODEL --job " + request->id() + "` makes it again");
      }
      send_folder(*folder, [&](const v1::FileChunk& chunk) { return write(*context, *chunks, chunk); });
    });
  }

  Status Build(ServerContext* context, const v1::BuildRequest* request,
               ServerWriter<v1::BuildReply>* replies) override {
    return answer(gate_, *context, [&] {
      const TemporaryFolder folder = farm_.store.scratch();
      v1::BuildReply reply;
      *reply.mutable_summary() = build_from_log(
          farm_, *request, folder.path(), CallStop(*context, gate_, farm_.stopping.get_token()).token());
      replies->Write(reply);
      send_folder(folder.path(), [&](const v1::FileChunk& chunk) {
        *reply.mutable_chunk() = chunk;
        return write(*context, *replies, reply);
      });
    });
  }

  Status Bench(ServerContext* context, const v1::BuildRequest* request, v1::BenchReply* reply) override {
    return answer(gate_, *context, [&] {
      *reply = bench_from_log(farm_, *request, gate_.caller_of(*context).name,
                              CallStop(*context, gate_, farm_.stopping.get_token()).token());
    });
  }

  Status ListDevices(ServerContext* context, const v1::Empty* /*request*/, v1::DeviceList* reply) override {
    return answer(gate_, *context, [&] {
      for (const v1::DeviceStatus& status : statuses_of_devices(farm_)) *reply->add_devices() = status;
    });
  }

  Status ListBuilders(ServerContext* context, const v1::Empty* /*request*/, v1::BuilderList* reply) override {
    return answer(gate_, *context, [&] {
      for (const v1::BuilderStatus& status : farm_.builders.statuses()) *reply->add_builders() = status;
    });
  }

  Status Query(ServerContext* context, const v1::QueryRequest* request, v1::QueryReply* reply) override {
    return answer(gate_, *context, [&] { convert(farm_.log.query(request->sql(), kQueryLimits), *reply); });
  }

  Status Export(ServerContext* context, const v1::ExportRequest* request,
                ServerWriter<v1::FileChunk>* chunks) override {
    return answer(gate_, *context, [&] {
      // Export to a file first. A slow client would otherwise hold a read transaction open, which blocks
      // SQLite's checkpoints.
      const TemporaryFolder folder = farm_.store.scratch();
      FileWriter file(folder.path() / "log.jsonl");
      farm_.log.export_lines({request->best(), {request->jobs().begin(), request->jobs().end()}},
                             [&](std::string_view line) { file.write(line); });
      file.close();
      send_folder(folder.path(), [&](const v1::FileChunk& chunk) { return write(*context, *chunks, chunk); });
    });
  }

  Status Backup(ServerContext* context, const v1::Empty* /*request*/,
                ServerWriter<v1::FileChunk>* chunks) override {
    return answer(gate_, *context, [&] {
      const TemporaryFolder folder = farm_.store.scratch();
      db::Log::back_up(farm_.log.file(), folder.path() / "log.db");
      send_folder(folder.path(), [&](const v1::FileChunk& chunk) { return write(*context, *chunks, chunk); });
    });
  }

  Status Import(ServerContext* context, grpc::ServerReader<v1::FileChunk>* chunks,
                v1::ImportReply* reply) override {
    return answer(gate_, *context, [&] {
      int64_t size = 0;
      const TemporaryFolder folder = farm_.store.receive([&](v1::FileChunk& chunk) {
        if (!read(*context, *chunks, chunk)) return false;
        chunk.set_name("log.jsonl");
        size = std::max(size, chunk.size());
        return true;
      });
      const std::filesystem::path file = folder.path() / "log.jsonl";
      if (context->IsCancelled() || (size > 0 && std::cmp_not_equal(std::filesystem::file_size(file), size)))
        throw bad_input("an upload is cut short, or changed while it was read");
      std::ifstream lines(file, std::ios::binary);
      for (const auto& [type, added] : farm_.log.import_lines(lines, gate_.caller_of(*context))) {
        v1::ImportReply::Count& count = *reply->add_counts();
        count.set_type(type);
        count.set_added(added);
      }
    });
  }

  Status Prune(ServerContext* context, const v1::PruneRequest* request, v1::PruneReply* reply) override {
    return answer(gate_, *context, [&] {
      const db::Pruning pruning{request->older_than_seconds(),
                                {request->jobs().begin(), request->jobs().end()},
                                request->all(),
                                request->dry_run()};
      reply->set_trials(farm_.log.prune(pruning, gate_.caller_of(*context)));
    });
  }

 private:
  // This and `read` throw once the caller's token is revoked.
  template <typename Message>
  bool write(const ServerContext& context, ServerWriter<Message>& stream, const Message& message) const {
    gate_.caller_of(context);
    return stream.Write(message);
  }

  bool read(const ServerContext& context, grpc::ServerReader<v1::FileChunk>& chunks,
            v1::FileChunk& chunk) const {
    const bool has_more = chunks.Read(&chunk);
    gate_.caller_of(context);
    return has_more;
  }

  Farm& farm_;
  Jobs& jobs_;
  const Gate& gate_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_tuning_service(Farm& farm, Jobs& jobs, const Gate& gate) {
  return std::make_unique<TuningService>(farm, jobs, gate);
}

}  // namespace hone
