// A GPU's library as a program uses it, over the stand-in for the driver.
#include <gmock/gmock.h>

#include <thread>

#include "compiler/eval/interpreter.h"
#include "runtime/status.h"
#include "tests/kit/compiled.h"
#include "tests/kit/net.h"
#include "tests/stand_ins/cuda/libcuda.h"

namespace hone::test {
namespace {

constexpr int64_t kWeightBytes = 64 * 64 * sizeof(float);

class GpuLibrary : public testing::Test {
 protected:
  // Rows of a table, times a matrix.
  void build(bool is_dynamic = false, const std::string& target = "cuda-sm80") {
    Net net;
    const Value rows = add_node(
        op::Gather{0}, {net.weights({64, 64}), net.input({is_dynamic ? net.dim(1, 9) : 3}, DType::int64)});
    graph = net.finish({matmul(rows, net.weights({64, 64}))});
    const Machine machine = runnable_machine(target);
    Compilation(partition(graph, machine.target), machine)
        .write_shared_library({}, {"net"}, folder.path() / "libnet.so");
    library = std::make_unique<SharedObject>(SharedObject::from_file(folder.path() / "libnet.so"));
    stand_in_reset("");
  }

  template <typename... Arguments>
  int call(const std::string& name, Arguments... arguments) const {
    return reinterpret_cast<int (*)(Arguments...)>(library->symbol("net_" + name))(arguments...);
  }

  void* create() const {
    void* session = nullptr;
    EXPECT_EQ(call("create", 0, &session), HONE_OK);
    return session;
  }

  static Tensor indices(int64_t count, int64_t first) {
    Tensor tensor(DType::int64, {count});
    for (int64_t i = 0; i < count; ++i) tensor.set_real(i, static_cast<double>(first + i));
    return tensor;
  }

  void expect_right(const Tensor& input, const Tensor& output) const {
    const std::vector<int64_t> dims(graph.dims.size(), input.size());
    EXPECT_TRUE(are_close({output}, evaluate(graph, {input}, dims), 1e-5));
  }

  int run(void* session, int64_t count = 3, int64_t first = 5) const {
    const Tensor input = indices(count, first);
    const Tensor output(DType::float32, {count, 64});
    const std::array ports{input.bytes().data(), output.bytes().data()};
    const int status = call("run", session, ports.data(), &ports[1], &count);
    if (status == HONE_OK) expect_right(input, output);
    return status;
  }

  Graph graph;
  TemporaryFolder folder;
  std::unique_ptr<SharedObject> library;
};

TEST_F(GpuLibrary, SessionsShareTheWeightsAndRunsOnlyReplayAGraph) {
  build();
  const std::array sessions{create(), create()};
  EXPECT_EQ(stand_in_count("uploaded"), 2 * kWeightBytes);
  EXPECT_EQ(stand_in_count("cuMemAlloc_v2"), 3);
  const int64_t launches = stand_in_count("cuLaunchKernel");
  std::jthread([&] { EXPECT_EQ(run(sessions[1], 3, 9), HONE_OK); }).join();
  call("destroy", sessions[1]);
  EXPECT_EQ(run(sessions[0]), HONE_OK);
  EXPECT_EQ(stand_in_count("cuLaunchKernel"), launches);
  EXPECT_EQ(stand_in_count("cuGraphLaunch"), 2);
  EXPECT_EQ(stand_in_count("cuMemAlloc_v2"), 3);
  EXPECT_EQ(stand_in_count("pageable"), 1) << "only the weights";
  call("destroy", sessions[0]);
  EXPECT_EQ(stand_in_count("held"), 0);
  EXPECT_EQ(stand_in_count("cuDevicePrimaryCtxRetain"), stand_in_count("cuDevicePrimaryCtxRelease_v2"));
}

TEST_F(GpuLibrary, ASizeThatComesAgainGetsAGraph) {
  build(true);
  void* session = create();
  for (const int64_t count : {4, 1, 4, 4}) EXPECT_EQ(run(session, count), HONE_OK);
  EXPECT_EQ(stand_in_count("cuGraphInstantiateWithFlags"), 1);
  EXPECT_EQ(stand_in_count("cuGraphLaunch"), 2);
  for (int64_t turn = 2; turn < 20; ++turn) EXPECT_EQ(run(session, turn / 2, turn), HONE_OK);
  EXPECT_EQ(run(session, 10), HONE_DIMENSION_OUT_OF_RANGE);
  call("destroy", session);
  EXPECT_EQ(stand_in_count("held"), 0);
}

TEST_F(GpuLibrary, AnIndexOutOfRangeFailsOneRun) {
  build();
  void* session = create();
  EXPECT_EQ(run(session, 3, 62), HONE_BAD_INPUT);
  EXPECT_EQ(run(session), HONE_OK);
  call("destroy", session);
}

TEST_F(GpuLibrary, RunsOnTheCallersMemoryInItsStreamAndItsGraph) {
  build();
  stand_in_reset("gpus=2");
  void* context = nullptr;
  void* stream = nullptr;
  std::array<uint64_t, 2> ports{};
  const Tensor output(DType::float32, {3, 64});
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 1);
  cuCtxPushCurrent_v2(context);
  cuStreamCreate(&stream, HONE_CU_STREAM_NON_BLOCKING);
  for (uint64_t& port : ports) cuMemAlloc_v2(&port, output.bytes().size());
  void* session = create();
  EXPECT_EQ(stand_in_count("cuDevicePrimaryCtxRetain"), 1);

  const auto enqueue = [&] { return call("run_device", session, ports.data(), &ports[1], nullptr, stream); };
  const auto run_from = [&](int64_t first, const std::function<int()>& start) {
    const Tensor input = indices(3, first);
    cuMemcpyHtoDAsync_v2(ports[0], input.bytes().data(), input.bytes().size(), stream);
    const int64_t waits = stand_in_count("cuStreamSynchronize");
    EXPECT_EQ(start(), 0);
    EXPECT_EQ(stand_in_count("cuStreamSynchronize"), waits);
    cuMemcpyDtoHAsync_v2(output.bytes().data(), ports[1], output.bytes().size(), stream);
    const int status = call("finish", session, stream);
    if (status == HONE_OK) expect_right(input, output);
    return status;
  };
  EXPECT_EQ(run_from(1, enqueue), HONE_OK);
  EXPECT_EQ(run_from(70, enqueue), HONE_BAD_INPUT);
  EXPECT_EQ(run_from(2, enqueue), HONE_OK);

  void* captured = nullptr;
  void* replay = nullptr;
  cuStreamBeginCapture_v2(stream, 0);
  EXPECT_EQ(enqueue(), HONE_OK);
  cuStreamEndCapture(stream, &captured);
  cuGraphInstantiateWithFlags(&replay, captured, 0);
  EXPECT_EQ(run_from(3, [&] { return cuGraphLaunch(replay, stream); }), HONE_OK);
  ports[1] += 4;
  EXPECT_EQ(enqueue(), HONE_BAD_INPUT);
  call("destroy", session);
}

TEST_F(GpuLibrary, NeitherCapturesNorDisturbsAnotherThreadsCapture) {
  build(true);
  void* context = nullptr;
  void* stream = nullptr;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxPushCurrent_v2(context);
  cuStreamCreate(&stream, HONE_CU_STREAM_NON_BLOCKING);
  cuStreamBeginCapture_v2(stream, 0);
  uint64_t address = 0;
  EXPECT_DEATH(cuMemAlloc_v2(&address, 4), "only a thread in the relaxed mode");
  std::jthread([&] {
    void* session = create();
    for (int turn = 0; turn < 3; ++turn) EXPECT_EQ(run(session), HONE_OK);
    call("destroy", session);
    int mode = 0;
    cuThreadExchangeStreamCaptureMode(&mode);
    EXPECT_EQ(mode, 0) << "the thread has its own mode again";
  }).join();
  EXPECT_EQ(stand_in_count("cuGraphLaunch"), 2);
  EXPECT_EQ(stand_in_count("cuStreamBeginCapture_v2"), 1);
}

TEST_F(GpuLibrary, PtxIsCompiledOnlyWhereTheCubinsAreRefused) {
  build();
  for (const int takes_cubins : {0, 1}) {
    stand_in_reset(("cubins=" + std::to_string(takes_cubins)).c_str());
    call("destroy", create());
    EXPECT_EQ(stand_in_count("compiled"), takes_cubins == 1 ? 0 : 2);
    EXPECT_EQ(stand_in_count("held"), 0);
  }
}

TEST_F(GpuLibrary, AnUnfitMachineIsAStatus) {
  build(false, "cuda-sm90");
  const std::map<std::string, int> statuses{{"gpus=0", HONE_NO_GPU},
                                            {"capability=86", HONE_UNSUPPORTED_DEVICE},
                                            {"capability=90,version=11040", HONE_OLD_DRIVER},
                                            {"capability=90,memory=1000", HONE_NO_MEMORY},
                                            {"capability=90,memory=33000", HONE_NO_MEMORY},
                                            {"failing_call=1,failure=803", HONE_NO_DRIVER}};
  for (const auto& [settings, status] : statuses) {
    stand_in_reset(settings.c_str());
    void* session = &session;
    EXPECT_EQ(call("create", 0, &session), status) << settings;
    EXPECT_EQ(session, nullptr);
    EXPECT_EQ(stand_in_count("held"), 0) << settings;
  }
}

TEST_F(GpuLibrary, EveryCallThatFailsIsReportedAndLeaksNothing) {
  build();
  void* session = create();
  run(session);
  const int64_t calls = stand_in_count("");
  call("destroy", session);
  ASSERT_GT(calls, 30);
  for (int64_t failing = 1; failing <= calls; ++failing) {
    stand_in_reset(("failing_call=" + std::to_string(failing)).c_str());
    const int status = call("create", 0, &session);
    EXPECT_EQ(status != HONE_OK ? status : run(session), HONE_GPU_FAILED) << failing;
    call("destroy", session);
    EXPECT_EQ(stand_in_count("held"), 0) << failing;
  }
}

TEST_F(GpuLibrary, TheStandInEnforcesTheRules) {
  stand_in_reset("");
  uint64_t address = 0;
  EXPECT_DEATH(cuMemAlloc_v2(&address, 4), "cuInit comes before");
  cuInit(0);
  EXPECT_DEATH(cuMemAlloc_v2(&address, 4), "has a current context");
}

}  // namespace
}  // namespace hone::test
