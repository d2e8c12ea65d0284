#include "rpc_server/client/client.h"

#include <algorithm>

#include "compiler/import/import_model.h"
#include "proto/file_chunks.h"
#include "rpc_server/client/client_connection.h"
#include "rpc_server/jobs/job.h"
#include "rpc_server/store.h"
#include "support/hash.h"

namespace hone {
namespace {

using Stub = v1::Tuning::Stub;

v1::JobId id_of(const std::string& job) {
  v1::JobId id;
  id.set_id(job);
  return id;
}

template <typename Request, typename Reply>
Reply unary(ClientConnection& connection,
            grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Reply*),
            const Request& request) {
  Reply reply;
  connection.call(
      [&](Stub& stub, grpc::ClientContext* context) { return (stub.*method)(context, request, &reply); });
  return reply;
}

// Makes a server-streaming call. After a reconnect, `read` is called again with the stream from its start.
template <typename Request, typename Reply, typename Read>
void streamed(ClientConnection& connection,
              std::unique_ptr<grpc::ClientReader<Reply>> (Stub::*method)(grpc::ClientContext*,
                                                                         const Request&),
              const Request& request, const Read& read) {
  connection.call([&](Stub& stub, grpc::ClientContext* context) {
    const auto reader = (stub.*method)(context, request);
    read(*reader);
    return reader->Finish();
  });
}

auto into_file(const std::filesystem::path& file) {
  return [&file](grpc::ClientReader<v1::FileChunk>& reader) {
    FileWriter writer(file);
    for (v1::FileChunk chunk; reader.Read(&chunk);) writer.write(chunk.data());
    writer.close();
  };
}

template <typename Reply>
Reply send(ClientConnection& connection,
           std::unique_ptr<grpc::ClientWriter<v1::FileChunk>> (Stub::*method)(grpc::ClientContext*, Reply*),
           const std::filesystem::path& file, const std::string& name) {
  Reply reply;
  connection.call([&](Stub& stub, grpc::ClientContext* context) {
    const auto writer = (stub.*method)(context, &reply);
    send_file(file, name, [&](const v1::FileChunk& chunk) { return writer->Write(chunk); });
    writer->WritesDone();
    return writer->Finish();
  });
  return reply;
}

}  // namespace

v1::ModelFile describe_file(const std::filesystem::path& file, const std::filesystem::path& name) {
  Sha256 hash;
  hash.add_file(file);
  v1::ModelFile entry;
  entry.set_path(name);
  entry.set_sha256(hash.finish());
  return entry;
}

void add_model_files(const std::filesystem::path& model, v1::ModelRequest& request) {
  std::vector<std::filesystem::path> files = external_files(model);
  files.insert(files.begin(), model.filename());
  for (const std::filesystem::path& file : files)
    *request.add_files() = describe_file(model.parent_path() / file, file);
}

Client::Client(const Endpoint& endpoint, std::stop_token stop)
    : connection_(std::make_unique<ClientConnection>(endpoint, std::move(stop))) {}

Client::~Client() = default;

void Client::upload(const v1::ModelRequest& request, const std::filesystem::path& folder) {
  v1::Hashes hashes;
  int64_t bytes = 0;
  for (const v1::ModelFile& file : request.files()) {
    hashes.add_sha256(file.sha256());
    bytes += static_cast<int64_t>(std::filesystem::file_size(folder / file.path()));
  }
  check_upload_size(bytes, connection_->facts().max_upload_bytes());
  const v1::Hashes missing = unary(*connection_, &Stub::FindMissing, hashes);
  for (const v1::ModelFile& file : request.files()) {
    if (std::ranges::count(missing.sha256(), file.sha256()) > 0)
      send(*connection_, &Stub::Upload, folder / file.path(), file.sha256());
  }
}

void Client::submit(const v1::JobRequest& request) { unary(*connection_, &Stub::Submit, request); }

v1::JobStatus Client::watch(const std::string& job,
                            const std::function<void(const v1::JobStatus&)>& on_status) {
  v1::JobStatus last;
  // A server that is stopping may end the stream early.
  do {
    streamed(*connection_, &Stub::Watch, id_of(job), [&](auto& reader) {
      for (v1::JobStatus status; reader.Read(&status);) on_status(last = status);
    });
  } while (!has_ended(last));
  return last;
}

void Client::cancel(const std::string& job) {
  v1::Empty reply;
  connection_->call_once(
      [&](Stub& stub, grpc::ClientContext* context) { return stub.Cancel(context, id_of(job), &reply); });
}

void Client::forget(const std::string& job) { unary(*connection_, &Stub::Forget, id_of(job)); }

v1::JobStatus Client::job(const std::string& job) { return unary(*connection_, &Stub::GetJob, id_of(job)); }

std::vector<v1::JobStatus> Client::jobs() {
  const v1::JobList list = unary(*connection_, &Stub::ListJobs, v1::Empty());
  return {list.jobs().begin(), list.jobs().end()};
}

void Client::fetch(const std::string& job, const std::filesystem::path& folder) {
  streamed(*connection_, &Stub::Fetch, id_of(job), [&](auto& reader) {
    ChunkReceiver receiver(folder);
    for (v1::FileChunk chunk; reader.Read(&chunk);) receiver.take(chunk);
    receiver.finish();
  });
}

v1::BuildSummary Client::build(const v1::BuildRequest& request, const std::filesystem::path& folder) {
  v1::BuildSummary summary;
  streamed(*connection_, &Stub::Build, request, [&](auto& reader) {
    ChunkReceiver receiver(folder);
    for (v1::BuildReply reply; reader.Read(&reply);) {
      if (reply.has_summary()) summary = reply.summary();
      if (reply.has_chunk()) receiver.take(reply.chunk());
    }
    receiver.finish();
  });
  return summary;
}

v1::BenchReply Client::bench(const v1::BuildRequest& request) {
  return unary(*connection_, &Stub::Bench, request);
}

std::vector<v1::DeviceStatus> Client::devices() {
  const v1::DeviceList list = unary(*connection_, &Stub::ListDevices, v1::Empty());
  return {list.devices().begin(), list.devices().end()};
}

std::vector<v1::BuilderStatus> Client::builders() {
  const v1::BuilderList list = unary(*connection_, &Stub::ListBuilders, v1::Empty());
  return {list.builders().begin(), list.builders().end()};
}

void Client::export_log(const db::Selection& selection, const std::filesystem::path& file) {
  v1::ExportRequest request;
  request.set_best(selection.best);
  request.mutable_jobs()->Add(selection.jobs.begin(), selection.jobs.end());
  streamed(*connection_, &Stub::Export, request, into_file(file));
}

void Client::back_up_log(const std::filesystem::path& file) {
  streamed(*connection_, &Stub::Backup, v1::Empty(), into_file(file));
}

db::Counts Client::import_log(const std::filesystem::path& file) {
  const v1::ImportReply reply = send(*connection_, &Stub::Import, file, "log.jsonl");
  db::Counts counts;
  for (const v1::ImportReply::Count& count : reply.counts()) counts.emplace_back(count.type(), count.added());
  return counts;
}

int64_t Client::prune(const db::Pruning& pruning) {
  v1::PruneRequest request;
  request.set_older_than_seconds(pruning.older_than_seconds);
  request.mutable_jobs()->Add(pruning.jobs.begin(), pruning.jobs.end());
  request.set_all(pruning.all);
  request.set_dry_run(pruning.dry_run);
  return unary(*connection_, &Stub::Prune, request).trials();
}

db::Table Client::query(const std::string& sql) {
  v1::QueryRequest request;
  request.set_sql(sql);
  const v1::QueryReply reply = unary(*connection_, &Stub::Query, request);
  db::Table table{{reply.columns().begin(), reply.columns().end()}, {}};
  for (const v1::Row& row : reply.rows()) {
    std::vector<db::Cell>& cells = table.rows.emplace_back();
    for (const v1::Cell& cell : row.cells()) {
      cells.push_back(cell.has_integer() ? db::Cell(cell.integer())
                      : cell.has_real()  ? db::Cell(cell.real())
                      : cell.has_text()  ? db::Cell(cell.text())
                                         : db::Cell());
    }
  }
  return table;
}

}  // namespace hone
