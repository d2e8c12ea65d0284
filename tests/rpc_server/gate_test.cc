// Every call that a server with TLS has, under every kind of token.
#include <google/protobuf/descriptor.h>
#include <grpcpp/generic/generic_stub.h>

#include <map>
#include <set>

#include "db/log.h"
#include "db/tokens.h"
#include "proto/agents.pb.h"
#include "proto/builders.pb.h"
#include "proto/certificates.h"
#include "proto/channel.h"
#include "proto/tuning.grpc.pb.h"
#include "rpc_server/server.h"
#include "support/files.h"
#include "support/version.h"
#include "tests/kit/errors.h"

namespace hone::test {
namespace {

using db::Role;
using grpc::StatusCode;

const std::string kReflection = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo";

// From the .proto files, so that a new call is tested without being listed here.
std::vector<std::string> all_calls() {
  std::vector<std::string> paths{kReflection};
  for (const auto* file : {v1::Hello::descriptor()->file(), v1::BuilderHello::descriptor()->file(),
                           v1::JobId::descriptor()->file()}) {
    for (int s = 0; s < file->service_count(); ++s) {
      for (int m = 0; m < file->service(s)->method_count(); ++m)
        paths.push_back("/" + std::string(file->service(s)->full_name()) + "/" +
                        std::string(file->service(s)->method(m)->name()));
    }
  }
  return paths;
}

class GateTest : public testing::Test {
 protected:
  ServerOptions options() const {
    make_certificates(folder.path(), {});
    return {.address = "127.0.0.1:0",
            .log = folder.path() / "log",
            .store = folder.path() / "store",
            .certificate = folder.path() / "server.pem",
            .key = folder.path() / "server.key"};
  }

  // Sends one message, which suits any kind of call.
  grpc::Status call(const std::string& path, const std::string& token,
                    const std::string& message = "") const {
    grpc::GenericStub stub(open_channel({server.address(), read_file(folder.path() / "ca.pem"), token}));
    grpc::CompletionQueue queue;
    grpc::ClientContext context;
    const auto stream = stub.PrepareCall(&context, path, &queue);
    const auto succeeds = [&] {
      void* tag = nullptr;
      bool ok = false;
      return queue.Next(&tag, &ok) && ok;
    };
    const grpc::Slice bytes(message);
    grpc::ByteBuffer buffer(&bytes, 1);
    stream->StartCall(&queue);
    succeeds();
    stream->WriteLast(buffer, {}, &queue);
    succeeds();
    do stream->Read(&buffer, &queue);
    while (succeeds());
    grpc::Status status;
    stream->Finish(&status, &queue);
    succeeds();
    return status;
  }

  std::set<std::string> calls_open_to(const std::string& token) const {
    std::set<std::string> names;
    for (const std::string& path : all_calls()) {
      const StatusCode code = call(path, token).error_code();
      if (code == StatusCode::PERMISSION_DENIED) continue;
      EXPECT_THAT(code, testing::AnyOf(StatusCode::OK, StatusCode::INVALID_ARGUMENT)) << path;
      names.insert(path.substr(path.rfind('/') + 1));
    }
    return names;
  }

  TemporaryFolder folder;
  db::Tokens tokens{folder.path() / "log"};
  Server server{options()};
};

TEST_F(GateTest, NoCallTakesAMissingUnknownOrRevokedToken) {
  std::vector<std::pair<std::string, std::string>> refused{{"", "needs a token"},
                                                           {"hone_0", "does not know"}};
  for (const Role role : {Role::agent, Role::builder, Role::user, Role::read_only, Role::admin}) {
    refused.emplace_back(tokens.create("gone", role), "is revoked");
    tokens.revoke("gone");
  }
  ASSERT_GT(all_calls().size(), 15);
  for (const std::string& path : all_calls()) {
    for (const auto& [token, words] : refused) {
      const grpc::Status status = call(path, token);
      EXPECT_EQ(status.error_code(), StatusCode::UNAUTHENTICATED) << path;
      EXPECT_THAT(status.error_message(), testing::HasSubstr(words)) << path;
    }
  }
}

TEST_F(GateTest, EachRoleHasItsOwnCallsAndNoOthers) {
  // Agent, Builder, Read-only, User and aDmin.
  const std::map<std::string, std::string> roles_of_calls{{"Work", "A"},
                                                          {"Compile", "B"},
                                                          {"ListBuilders", "RUD"},
                                                          {"Backup", "RUD"},
                                                          {"ServerReflectionInfo", "RUD"},
                                                          {"Handshake", "RUD"},
                                                          {"Watch", "RUD"},
                                                          {"GetJob", "RUD"},
                                                          {"ListJobs", "RUD"},
                                                          {"ListDevices", "RUD"},
                                                          {"Query", "RUD"},
                                                          {"Export", "RUD"},
                                                          {"Upload", "UD"},
                                                          {"FindMissing", "UD"},
                                                          {"Submit", "UD"},
                                                          {"Cancel", "UD"},
                                                          {"Forget", "UD"},
                                                          {"Fetch", "UD"},
                                                          {"Build", "UD"},
                                                          {"Bench", "UD"},
                                                          {"Import", "UD"},
                                                          {"Prune", "UD"}};
  std::map<std::string, std::string> found;
  for (const auto& [letter, role] : {std::pair{"A", Role::agent},
                                     {"B", Role::builder},
                                     {"R", Role::read_only},
                                     {"U", Role::user},
                                     {"D", Role::admin}}) {
    for (const std::string& name : calls_open_to(tokens.create(letter, role))) found[name] += letter;
  }
  EXPECT_EQ(found, roles_of_calls);
  EXPECT_EQ(found.size(), all_calls().size());
}

TEST_F(GateTest, OnlyItsOwnerOrAnAdminChangesAJob) {
  db::Log log = db::Log::open(folder.path() / "log");
  log.add_job({.id = "hers", .state = db::JobState::done, .user = "ada"});
  v1::JobId job;
  job.set_id("hers");
  v1::PruneRequest pruning;
  pruning.add_jobs("hers");
  v1::JobRequest again;
  again.set_id("hers");
  const std::map<std::string, std::string> messages{{"Cancel", job.SerializeAsString()},
                                                    {"Forget", job.SerializeAsString()},
                                                    {"Prune", pruning.SerializeAsString()},
                                                    {"Submit", again.SerializeAsString()}};
  for (const auto& [name, role, code] : {std::tuple{"bob", Role::user, StatusCode::PERMISSION_DENIED},
                                         {"ada", Role::user, StatusCode::OK},
                                         {"root", Role::admin, StatusCode::OK}}) {
    EXPECT_EQ(log.require_job("hers").state == db::JobState::done, role == Role::user);
    const std::string token = tokens.create(name, role);
    for (const auto& [method, message] : messages)
      EXPECT_EQ(call("/hone.v1.Tuning/" + method, token, message).error_code(), code)
          << name << " " << method;
  }
}

TEST_F(GateTest, RevokingATokenEndsItsDownload) {
  db::Log log = db::Log::open(folder.path() / "log");
  log.add_job({.id = "job", .state = db::JobState::done});
  const std::filesystem::path library = folder.path() / "store/libraries/job";
  std::filesystem::create_directory(library);
  write_file(library / "weights", "");
  std::filesystem::resize_file(library / "weights", 1 << 30);  // Far more than a connection buffers.
  const auto stub = v1::Tuning::NewStub(
      open_channel({server.address(), read_file(folder.path() / "ca.pem"), tokens.create("u", Role::user)}));
  v1::JobId job;
  job.set_id("job");
  grpc::ClientContext context;
  const auto reader = stub->Fetch(&context, job);
  v1::FileChunk chunk;
  ASSERT_TRUE(reader->Read(&chunk));
  tokens.revoke("u");
  while (reader->Read(&chunk)) {
  }
  EXPECT_THAT(reader->Finish().error_message(), testing::HasSubstr("is revoked"));
}

TEST_F(GateTest, ReflectionCanDescribeTheHealthService) {
  EXPECT_NE(google::protobuf::DescriptorPool::generated_pool()->FindServiceByName("grpc.health.v1.Health"),
            nullptr);
}

TEST_F(GateTest, HealthNeedsNoToken) { EXPECT_TRUE(call("/grpc.health.v1.Health/Check", "").ok()); }

TEST_F(GateTest, BytesThatAreNoMessageEndOnlyTheirCall) {
  const std::string user = tokens.create("u", Role::user);
  const std::string agent = tokens.create("a", Role::agent);
  const std::string builder = tokens.create("b", Role::builder);
  for (const std::string& path : all_calls())
    call(path, path.ends_with("Work") ? agent : path.ends_with("Compile") ? builder : user, "\xff\xff\xff");
  EXPECT_TRUE(call("/hone.v1.Tuning/ListJobs", user).ok());
}

TEST_F(GateTest, AClientFromTheFutureIsToldSo) {
  v1::Version future;
  future.set_protocol(99);
  future.set_hone_version("9.9");
  EXPECT_THAT(call("/hone.v1.Tuning/Handshake", tokens.create("u", Role::user), future.SerializeAsString())
                  .error_message(),
              testing::ContainsRegex("hone 9.9 .*upgrade the server"));
}

TEST_F(GateTest, ABuilderOfAnotherVersionIsRefusedByName) {
  v1::BuilderMessage message;
  v1::BuilderHello& hello = *message.mutable_hello();
  hello.set_name("node7");
  hello.set_instance("1");
  hello.set_cores(1);
  hello.set_hone_version("9.9");
  EXPECT_THAT(
      call("/hone.v1.Builders/Compile", tokens.create("b", Role::builder), message.SerializeAsString())
          .error_message(),
      testing::HasSubstr("builder node7 is hone 9.9 and the server is hone " + version()));
}

TEST_F(GateTest, OnlyASecretsHashIsStored) {
  const std::string secret = tokens.create("u", Role::user);
  const std::filesystem::path file = db::Tokens::file_of(folder.path() / "log");
  EXPECT_THAT(read_file(file), testing::Not(testing::HasSubstr(secret.substr(5))));
  EXPECT_EQ(std::filesystem::status(file).permissions() & std::filesystem::perms::others_all,
            std::filesystem::perms::none);
  EXPECT_THAT([&] { tokens.create("u", Role::agent); }, is_refused("has a token"));
}

}  // namespace
}  // namespace hone::test
