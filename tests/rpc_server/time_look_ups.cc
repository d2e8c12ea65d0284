// usage: time-look-ups LOG MODEL THREADS
// For scripts/log-benchmark. Prints the seconds that `hone build` spends on the log.
#include <iostream>

#include "compiler/import/import_model.h"
#include "rpc_server/planning/plans.h"
#include "support/sleep.h"

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv, argv + argc);
  try {
    const hone::Wishes wishes{.threads = std::stoll(words.at(3))};
    const hone::ModelIdentity model{hone::hash_model(words[2]), hone::canonical_json({})};
    const hone::Compilation compilation(words[2], {},
                                        hone::machine_of(hone::choose_local_setting(wishes, {})));
    const double start = hone::steady_seconds();
    const hone::db::Log log = hone::db::Log::open_read_only(words[1]);
    hone::choose_plan(
        log, compilation.regions(), std::bind_front(&hone::Compilation::task, &compilation),
        hone::find_logged_plan(log, model, hone::choose_local_setting(wishes, log.devices()), ""));
    std::cout << hone::steady_seconds() - start << "\n";
  } catch (const std::exception& error) {
    std::cerr << "time-look-ups: " << error.what() << "\n";
    return 1;
  }
}
