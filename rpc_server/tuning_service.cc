#include <set>
#include <thread>

#include "proto/file_chunks.h"
#include "proto/tuning.grpc.pb.h"
#include "rpc_server/plans.h"
#include "rpc_server/services.h"

namespace hone {
namespace {

using grpc::ServerContext;
using grpc::ServerWriter;
using grpc::Status;

constexpr db::QueryLimits kQueryLimits{.rows = 100'000, .seconds = 30};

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
  TuningService(Farm& farm, Jobs& jobs) : farm_(farm), jobs_(jobs) {}

  Status Upload(ServerContext* /*context*/, grpc::ServerReader<v1::FileChunk>* chunks,
                v1::Empty* /*reply*/) override {
    return answer([&] { farm_.store.receive([&](v1::FileChunk& chunk) { return chunks->Read(&chunk); }); });
  }

  Status FindMissing(ServerContext* /*context*/, const v1::Hashes* request, v1::Hashes* reply) override {
    return answer([&] {
      for (const std::string& hash : request->sha256()) {
        if (!farm_.store.has(hash)) reply->add_sha256(hash);
      }
    });
  }

  Status Submit(ServerContext* context, const v1::JobRequest* request, v1::JobId* reply) override {
    return answer([&] { reply->set_id(jobs_.submit(*request, [&] { return context->IsCancelled(); })); });
  }

  Status Watch(ServerContext* context, const v1::JobId* request,
               ServerWriter<v1::JobStatus>* statuses) override {
    return answer([&] {
      const std::shared_ptr<Job> job = jobs_.find(request->id());
      for (uint64_t seen = 0; !context->IsCancelled();) {
        const std::optional<v1::JobStatus> status =
            job ? job->wait_for_change(seen) : logged_status(request->id());
        if (status && (!statuses->Write(*status) || has_ended(*status))) return;
        if (!job) std::this_thread::sleep_for(std::chrono::seconds(1));
      }
    });
  }

  Status Cancel(ServerContext* /*context*/, const v1::JobId* request, v1::Empty* /*reply*/) override {
    return answer([&] {
      const v1::JobStatus status = logged_status(request->id());
      if (has_ended(status)) return;
      const std::shared_ptr<Job> job = jobs_.find(request->id());
      if (!job) throw bad_input("job " + request->id() + " runs in another process that shares this log");
      job->stopper().request_stop();
    });
  }

  Status ListJobs(ServerContext* /*context*/, const v1::Empty* /*request*/, v1::JobList* reply) override {
    return answer([&] {
      for (const db::Job& job : farm_.log.jobs()) describe_job(job, *reply->add_jobs());
    });
  }

  Status Fetch(ServerContext* /*context*/, const v1::JobId* request,
               ServerWriter<v1::FileChunk>* chunks) override {
    return answer([&] {
      const std::filesystem::path folder = farm_.store.library_of(finished_job(farm_.log, request->id()).id);
      if (!std::filesystem::exists(folder)) {
        throw bad_input("this server does not hold the library of job " + request->id() +
                        "; `hone build MODEL --job " + request->id() + "` makes it again");
      }
      send_folder(folder, [&](const v1::FileChunk& chunk) { return chunks->Write(chunk); });
    });
  }

  Status Build(ServerContext* /*context*/, const v1::BuildRequest* request,
               ServerWriter<v1::BuildReply>* replies) override {
    return answer([&] {
      const v1::ModelRequest& wanted = request->model();
      StagedModel model = farm_.store.stage(wanted);
      const std::string name = library_name(wanted.name(), model.file);
      const std::string options = canonical_json(parse_model_options(wanted.options()));
      const db::Setting setting = request->job().empty()
                                      ? choose_setting(wishes_of(wanted), farm_.log.devices())
                                      : setting_of_job(farm_.log, request->job(), wishes_of(wanted));
      Workers workers(farm_.worker_command, std::move(model), options, setting, jobs_.stopping());
      const ChosenPlan chosen =
          choose_plan(farm_.log, workers.tasks(), {workers.model_hash(), options}, setting, request->job());
      if (request->strict()) require_tuned(chosen);
      const TemporaryFolder folder = farm_.store.scratch();
      workers.write_library(chosen.plan, {name, workers.model_hash(), setting.device}, folder.path());

      v1::BuildReply reply;
      v1::BuildSummary& summary = *reply.mutable_summary();
      summary.set_tuned(chosen.tuned);
      summary.set_transferred(chosen.transferred);
      summary.set_untuned(chosen.untuned);
      summary.set_stale(chosen.stale);
      summary.set_job(chosen.job);
      summary.mutable_notes()->Add(chosen.notes.begin(), chosen.notes.end());
      replies->Write(reply);
      send_folder(folder.path(), [&](const v1::FileChunk& chunk) {
        *reply.mutable_chunk() = chunk;
        return replies->Write(reply);
      });
    });
  }

  Status ListDevices(ServerContext* /*context*/, const v1::Empty* /*request*/,
                     v1::DeviceList* reply) override {
    return answer([&] {
      std::set<std::string> connected;
      for (const v1::DeviceStatus& status : farm_.devices.statuses()) {
        *reply->add_devices() = status;
        connected.insert(status.device().key());
      }
      for (const db::Device& device : farm_.log.devices()) {
        if (connected.contains(device.key)) continue;
        v1::DeviceStatus& status = *reply->add_devices();
        status.set_state("offline");
        status.mutable_device()->set_key(device.key);
        status.mutable_device()->set_target(device.target);
        status.mutable_device()->set_hardware(device.description);
        status.mutable_device()->set_cores(static_cast<int32_t>(device.cores));
      }
    });
  }

  Status Query(ServerContext* /*context*/, const v1::QueryRequest* request, v1::QueryReply* reply) override {
    return answer([&] { convert(farm_.log.query(request->sql(), kQueryLimits), *reply); });
  }

 private:
  v1::JobStatus logged_status(const std::string& id) {
    farm_.log.fail_abandoned_jobs();
    const std::optional<db::Job> job = farm_.log.find_job(id);
    if (!job) throw bad_input("there is no job " + id + "; `hone jobs list` shows them");
    v1::JobStatus status;
    describe_job(*job, status);
    return status;
  }

  Farm& farm_;
  Jobs& jobs_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_tuning_service(Farm& farm, Jobs& jobs) {
  return std::make_unique<TuningService>(farm, jobs);
}

}  // namespace hone
