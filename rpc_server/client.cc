#include "rpc_server/client.h"

#include <algorithm>

#include "compiler/import/import_model.h"
#include "proto/channel.h"
#include "proto/file_chunks.h"
#include "proto/tuning.grpc.pb.h"
#include "support/hash.h"

namespace hone {
namespace {

using Stub = v1::Tuning::Stub;

v1::JobId id_of(const std::string& job) {
  v1::JobId id;
  id.set_id(job);
  return id;
}

}  // namespace

class Client::Connection {
 public:
  Connection(std::string address, std::stop_token stop)
      : address_(std::move(address)), stop_(std::move(stop)), stub_(open_channel(address_)) {}

  void call(const std::function<grpc::Status(Stub&, grpc::ClientContext*)>& work, bool stoppable = true) {
    grpc::ClientContext context;
    const std::stop_callback cancel(stoppable ? stop_ : std::stop_token(), [&] { context.TryCancel(); });
    if (!stoppable) context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(10));
    const grpc::Status status = work(stub_, &context);
    if (status.error_code() == grpc::StatusCode::CANCELLED && !stop_.stop_requested())
      throw failure("the server at " + address_ + " has stopped");
    check_status(status, address_);
  }

  template <typename Request, typename Reply>
  Reply unary(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Reply*),
              const Request& request, bool stoppable = true) {
    Reply reply;
    call([&](Stub& stub, grpc::ClientContext* context) { return (stub.*method)(context, request, &reply); },
         stoppable);
    return reply;
  }

  template <typename Request, typename Reply, typename Take>
  void streamed(std::unique_ptr<grpc::ClientReader<Reply>> (Stub::*method)(grpc::ClientContext*,
                                                                           const Request&),
                const Request& request, const Take& take) {
    call([&](Stub& stub, grpc::ClientContext* context) {
      const auto reader = (stub.*method)(context, request);
      for (Reply reply; reader->Read(&reply);) take(reply);
      return reader->Finish();
    });
  }

 private:
  std::string address_;
  std::stop_token stop_;
  Stub stub_;
};

void add_model_files(const std::filesystem::path& model, v1::ModelRequest& request) {
  std::vector<std::filesystem::path> files = external_files(model);
  files.insert(files.begin(), model.filename());
  for (const std::filesystem::path& file : files) {
    Sha256 hash;
    hash.add_file(model.parent_path() / file);
    v1::ModelFile& entry = *request.add_files();
    entry.set_path(file);
    entry.set_sha256(hash.finish());
  }
}

Client::Client(const std::string& address, std::stop_token stop)
    : connection_(std::make_unique<Connection>(address, std::move(stop))) {}

Client::~Client() = default;

void Client::upload(const v1::ModelRequest& request, const std::filesystem::path& folder) {
  v1::Hashes hashes;
  for (const v1::ModelFile& file : request.files()) hashes.add_sha256(file.sha256());
  const v1::Hashes missing = connection_->unary(&Stub::FindMissing, hashes);
  for (const v1::ModelFile& file : request.files()) {
    if (std::ranges::count(missing.sha256(), file.sha256()) == 0) continue;
    connection_->call([&](Stub& stub, grpc::ClientContext* context) {
      v1::Empty reply;
      const auto writer = stub.Upload(context, &reply);
      send_file(folder / file.path(), file.sha256(),
                [&](const v1::FileChunk& chunk) { return writer->Write(chunk); });
      writer->WritesDone();
      return writer->Finish();
    });
  }
}

std::string Client::submit(const v1::JobRequest& request) {
  return connection_->unary(&Stub::Submit, request).id();
}

v1::JobStatus Client::watch(const std::string& job,
                            const std::function<void(const v1::JobStatus&)>& on_status) {
  v1::JobStatus last;
  connection_->streamed(&Stub::Watch, id_of(job),
                        [&](const v1::JobStatus& status) { on_status(last = status); });
  return last;
}

void Client::cancel(const std::string& job) { connection_->unary(&Stub::Cancel, id_of(job), false); }

std::vector<v1::JobStatus> Client::jobs() {
  const v1::JobList list = connection_->unary(&Stub::ListJobs, v1::Empty());
  return {list.jobs().begin(), list.jobs().end()};
}

void Client::fetch(const std::string& job, const std::filesystem::path& folder) {
  ChunkReceiver receiver(folder);
  connection_->streamed(&Stub::Fetch, id_of(job), [&](const v1::FileChunk& chunk) { receiver.take(chunk); });
  receiver.finish();
}

v1::BuildSummary Client::build(const v1::BuildRequest& request, const std::filesystem::path& folder) {
  ChunkReceiver receiver(folder);
  v1::BuildSummary summary;
  connection_->streamed(&Stub::Build, request, [&](const v1::BuildReply& reply) {
    if (reply.has_summary()) summary = reply.summary();
    if (reply.has_chunk()) receiver.take(reply.chunk());
  });
  receiver.finish();
  return summary;
}

std::vector<v1::DeviceStatus> Client::devices() {
  const v1::DeviceList list = connection_->unary(&Stub::ListDevices, v1::Empty());
  return {list.devices().begin(), list.devices().end()};
}

db::Table Client::query(const std::string& sql) {
  v1::QueryRequest request;
  request.set_sql(sql);
  const v1::QueryReply reply = connection_->unary(&Stub::Query, request);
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
