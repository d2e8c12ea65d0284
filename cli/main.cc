#include "cli/commands/commands.h"

int main(int argc, char** argv) {
  using namespace hone::cli;  // NOLINT(google-build-using-namespace)
  const auto declare = [](Command program) {
    for (const auto add :
         {add_tune,    add_build, add_inspect,  add_tasks,  add_show,    add_operators, add_run,
          add_check,   add_bench, add_quantize, add_serve,  add_builder, add_certs,     add_token,
          add_devices, add_jobs,  add_db,       add_report, add_doctor,  add_worker})
      add(program);
  };
  return run_program(
      {"hone", "Tunes a neural network for a device, and compiles it into a library that stands alone.",
       "hone tune resnet50.onnx --time 3m -o out"},
      declare, argc, argv);
}
