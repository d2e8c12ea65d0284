#include "compiler/tasks/task_text.h"

#include <gmock/gmock.h>

#include "compiler/library/compilation.h"
#include "compiler/passes/passes.h"
#include "compiler/tasks/program.h"
#include "tests/compiler/schedules/cases.h"
#include "tests/kit/errors.h"

namespace hone::test {
namespace {

Compilation compilation_of(Graph (*make)(Dice&), Dice& dice, const Machine& machine) {
  Graph graph = make(dice);
  remove_dead_nodes(graph);
  return {partition(graph, machine.target), machine};
}

TEST(TaskText, GivesTheSameCandidateWithoutTheModel) {
  const Machine machine{parse_target("x86-64-v3"), 2};
  Dice dice(0);
  for (const auto make : {random_matmul, random_conv, random_integer_conv, random_attention, random_stem,
                          random_window, random_rows, random_movement, random_pad}) {
    for (int round = 0; round < 4; ++round) {
      const Compilation compilation = compilation_of(make, dice, machine);
      for (const TaskSummary& task : compilation.tasks()) {
        const std::string text = compilation.text_of(task.key);
        EXPECT_EQ(write_task(read_task(text)), text) << task.key;
        if (round > 0) continue;
        const Schedule schedule = random_schedule(task.space, dice);
        EXPECT_TRUE(build_candidate_from_text(text, machine, schedule) ==
                    compilation.build_candidate(task.key, schedule))
            << task.key << to_json(schedule);
      }
    }
  }
}

TEST(TaskText, IsRefusedIfItIsDamaged) {
  Dice dice(0);
  const Compilation compilation = compilation_of(random_matmul, dice, {parse_target("x86-64-v3")});
  const std::string text = compilation.text_of(compilation.tasks().at(0).key);
  for (const std::string& damaged : {std::string(), text.substr(0, text.size() / 2), text + "0"})
    EXPECT_THAT([&] { read_task(damaged); }, throws(Fault::bad_input, "damaged"));
}

}  // namespace
}  // namespace hone::test
