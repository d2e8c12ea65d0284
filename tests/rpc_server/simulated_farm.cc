#include "tests/rpc_server/simulated_farm.h"

int main(int argc, char** argv) {
  const auto declare = [](hone::cli::Command program) {
    hone::add_simulated_agents(program);
    hone::add_simulated_worker(program);
  };
  return hone::cli::run_program(
      {"simulated-farm", "Stand-ins for agents and for compiling.", "simulated-farm worker"}, declare, argc,
      argv);
}
