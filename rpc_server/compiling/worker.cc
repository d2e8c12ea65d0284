#include "rpc_server/compiling/worker.h"

#include <malloc.h>
#include <sys/resource.h>

#include <fstream>
#include <iostream>
#include <list>

#include "compiler/import/import_model.h"
#include "compiler/library/ptxas.h"
#include "compiler/library/self_test.h"
#include "rpc_server/compiling/study_worker.h"
#include "support/current_error.h"
#include "support/process_limits.h"
#include "support/sandbox.h"

namespace hone {
namespace {

void describe(const TaskSummary& task, worker::Task& message) {
  message.set_key(task.key);
  message.set_kind(task.kind);
  message.set_shape(task.shape);
  message.set_layout(task.layout);
  message.mutable_nodes()->Add(task.nodes.begin(), task.nodes.end());
  message.set_count(task.count);
  message.set_weight(task.weight);
  message.set_flop(task.flop);
  message.set_size(task.bytes);
  message.set_traits(to_json(task.traits));
  message.set_least_flop(task.least_flop);
  message.set_space(serialize(task.space));
  message.set_default_schedule(to_json(task.default_schedule));
}

void describe(const Region& region, worker::Region& message) {
  message.set_key(region.key);
  message.set_shape(region.shape);
  message.mutable_readers()->Add(region.readers.begin(), region.readers.end());
  message.mutable_default_cover()->Add(region.default_cover.begin(), region.default_cover.end());
  message.set_count(region.count);
  message.set_weight(region.weight);
  for (const Alternative& alternative : region.alternatives) {
    worker::Region::Alternative& own = *message.add_alternatives();
    own.set_name(alternative.name);
    own.mutable_parts()->Add(alternative.parts.begin(), alternative.parts.end());
    for (size_t index = 0; index < alternative.tasks.size(); ++index) {
      worker::Region::Step& step = *own.add_steps();
      step.set_task(alternative.tasks[index]);
      step.mutable_nodes()->Add(alternative.nodes[index].begin(), alternative.nodes[index].end());
    }
  }
}

Compilation load_model(const worker::Load& load) {
  Recipe recipe;
  for (const worker::Layer& layer : load.recipe())
    recipe.push_back(parse_precision(layer.precision(), layer.scales()));
  return {load.model(), parse_model_options(load.options()),
          Machine{parse_target(load.target()), load.threads()}, recipe};
}

Compilation::Variant variant_of(const Compilation& compilation, const worker::Library& library) {
  Plan plan{.covers = {library.covers().begin(), library.covers().end()}};
  for (const auto& [task, entry] : library.plan())
    plan.schedules[task] = {parse_schedule(entry.schedule()), entry.source()};
  return {&compilation, plan, {library.name(), library.model_hash(), library.device()}};
}

void write_library(const Compilation& compilation, const worker::Library& library, worker::Reply& reply) {
  const Compilation::Variant own = variant_of(compilation, library);
  for (const std::string& task : compilation.workload_steps(own.plan)) reply.add_steps(task);
  if (library.only_shared())
    return compilation.write_shared_library(own.plan, own.info, library.path(), true);
  std::list<Compilation> others;
  std::vector variants{own};
  for (const worker::Library::Variant& other : library.others())
    variants.push_back(variant_of(others.emplace_back(load_model(other.load())), other.library()));
  Compilation::write_library(variants, library.path());
  for (const auto& [task, text] : compilation.outline(own.plan)) (*reply.mutable_outlines())[task] = text;
}

std::optional<worker::Request> read_request() {
  uint32_t length = 0;
  if (!std::cin.read(reinterpret_cast<char*>(&length), sizeof(length))) return {};
  std::string bytes(length, '\0');
  worker::Request request;
  if (!std::cin.read(bytes.data(), length) || !request.ParseFromString(bytes)) return {};
  return request;
}

worker::Reply reply_with(const Error& error) {
  worker::Reply reply;
  reply.set_fault(static_cast<int>(error.fault()));
  reply.set_error(error.what());
  reply.set_shortage(static_cast<int>(error.shortage()));
  return reply;
}

void confine(const worker::Confinement& confinement) {
  if (confinement.memory_bytes() > 0) limit_memory(RLIMIT_DATA, confinement.memory_bytes());
  try {
    enter_compilers_sandbox({{confinement.readable().begin(), confinement.readable().end()},
                             {confinement.writable().begin(), confinement.writable().end()},
                             confinement.compiles_for_gpus() ? find_ptxas().value_or("") : ""});
  } catch (const Error& error) {
    if (confinement.is_required())
      throw failure(error.what() + std::string("; --allow-unconfined compiles all the same"));
  }
}

}  // namespace

worker::Reply compile(const worker::Request& request, std::optional<Compilation>& compilation) {
  worker::Reply reply;
  if (request.kind_case() == worker::Request::KIND_NOT_SET) return reply;
  if (request.has_load()) {
    const worker::Load& load = request.load();
    compilation = load_model(load);
    if (!load.describe()) return reply;
    reply.set_model_hash(hash_model(load.model()));
    reply.set_size(compilation->workload_size());
    for (const TaskSummary& task : compilation->all_tasks()) {
      worker::Task& message = *reply.add_tasks();
      describe(task, message);
      message.set_text(compilation->text_of(task.key));
    }
    for (const Region& region : compilation->regions()) describe(region, *reply.add_regions());
  } else if (request.has_self_test()) {
    const SelfTest test = make_self_test(parse_target(request.self_test()));
    reply.set_object(test.workload);
    reply.add_candidates(test.right);
    reply.add_candidates(test.wrong);
  } else if (request.has_candidate()) {
    const worker::Candidate& candidate = request.candidate();
    reply.set_object(build_candidate_from_text(candidate.text(),
                                               {parse_target(candidate.target()), candidate.threads()},
                                               parse_schedule(candidate.schedule())));
  } else if (!compilation) {
    throw failure("the worker has no model");
  } else if (request.has_library()) {
    write_library(*compilation, request.library(), reply);
  } else {
    reply.set_object(request.workload().empty() ? compilation->build_model_workload(request.least_noise())
                                                : compilation->build_workload(request.workload()));
  }
  return reply;
}

std::string frame(const google::protobuf::MessageLite& message) {
  const std::string bytes = message.SerializeAsString();
  const auto length = static_cast<uint32_t>(bytes.size());
  return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + bytes;
}

std::string last_frame(const Error& error) {
  worker::Reply reply = reply_with(error);
  reply.set_is_last(true);
  return frame(reply);
}

void run_worker(const std::function<decltype(compile)>& answer) {
  // When memory runs out, the OOM killer should pick a worker rather than the server.
  std::ofstream("/proc/self/oom_score_adj") << 800;
  std::optional<Compilation> compilation;
  std::optional<quantize::Study> study;
  while (const std::optional<worker::Request> request = read_request()) {
    if (request->has_confinement()) confine(request->confinement());
    worker::Reply reply;
    try {
      reply = request->has_study() ? take_step(request->study(), study) : answer(*request, compilation);
    } catch (...) {
      reply = reply_with(current_error());
    }
    if (!request->has_candidate()) malloc_trim(0);
    std::cout << frame(reply) << std::flush;
  }
}

}  // namespace hone
