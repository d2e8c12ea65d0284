// A user's side of proto/tuning.proto. Each call throws the error that the server gave.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <stop_token>

#include "db/records.h"
#include "proto/address.h"
#include "proto/tuning.pb.h"

namespace hone {

// Adds the model's file and its external weights to the request, with their hashes.
void add_model_files(const std::filesystem::path& model, v1::ModelRequest& request);
v1::ModelFile describe_file(const std::filesystem::path& file, const std::filesystem::path& name);

class ClientConnection;

class Client {
 public:
  // A stop interrupts every call but `cancel`.
  explicit Client(const Endpoint& endpoint, std::stop_token stop = {});
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  // Sends those of the request's files, from `folder`, that the server lacks.
  void upload(const v1::ModelRequest& request, const std::filesystem::path& folder);

  // The request must carry the job's id, so that a retry does not create a second job.
  void submit(const v1::JobRequest& request);
  // Follows the job until it ends, and returns its last status.
  v1::JobStatus watch(const std::string& job, const std::function<void(const v1::JobStatus&)>& on_status);
  void cancel(const std::string& job);
  void forget(const std::string& job);
  v1::JobStatus job(const std::string& job);
  std::vector<v1::JobStatus> jobs();

  // These write a library's files into an empty folder.
  void fetch(const std::string& job, const std::filesystem::path& folder);
  v1::BuildSummary build(const v1::BuildRequest& request, const std::filesystem::path& folder);

  v1::BenchReply bench(const v1::BuildRequest& request);

  std::vector<v1::DeviceStatus> devices();
  std::vector<v1::BuilderStatus> builders();

  db::Table query(const std::string& sql);
  void export_log(const db::Selection& selection, const std::filesystem::path& file);
  void back_up_log(const std::filesystem::path& file);
  db::Counts import_log(const std::filesystem::path& file);
  int64_t prune(const db::Pruning& pruning);

 private:
  std::unique_ptr<ClientConnection> connection_;
};

}  // namespace hone
