// Who is blamed when the runner dies, with a stand-in that dies on cue.
#include "device_agent/local_runner.h"

#include <gmock/gmock.h>

#include "support/files.h"

namespace hone {
namespace {

// Its Nth start sends the file N. It is then killed, unless that file is the last.
constexpr std::string_view kStandIn = R"sh(#!/bin/sh
cd "${0%/*}"
turn=$(ls | grep -v runner | head -n 1)
cat "$turn" && rm "$turn"
[ "$(ls)" = runner ] && exec cat >/dev/null
kill -KILL $$
)sh";

// The statuses of two candidates, when the runner is killed during each of `victims` in turn and then answers
// for `survivors` candidates.
std::vector<TrialStatus> statuses_after(const std::vector<int32_t>& victims, size_t survivors) {
  const TemporaryFolder folder;
  const std::filesystem::path program = folder.path() / "runner";
  write_file(program, kStandIn);
  std::filesystem::permissions(program, std::filesystem::perms::owner_all);
  for (size_t turn = 0; turn < victims.size(); ++turn)
    write_file(folder.path() / std::to_string(turn), runner::encode(runner::Touching{victims[turn], 60'000}));
  write_file(folder.path() / std::to_string(victims.size()),
             runner::encode(runner::Results{std::vector<Verdict>(survivors)}));

  const runner::Request request{.entries = {runner::Candidate{"first"}, runner::Candidate{"second"}}};
  const auto results = std::get<runner::Results>(LocalRunner(program).measure(request));
  return {results.verdicts.at(0).status, results.verdicts.at(1).status};
}

TEST(LocalRunner, EachCandidateIsExcusedOneKill) {
  EXPECT_THAT(statuses_after({0, 1}, 2), testing::ElementsAre(TrialStatus::ok, TrialStatus::ok));
}

TEST(LocalRunner, ASecondKillIsTheCandidatesOwn) {
  EXPECT_THAT(statuses_after({1, 0, 1}, 1), testing::ElementsAre(TrialStatus::ok, TrialStatus::crashed));
}

}  // namespace
}  // namespace hone
