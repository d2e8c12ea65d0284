// Each function declares its command, and is defined in the file of that name.
#pragma once

#include "cli/command.h"

namespace hone::cli {

void add_tune(Command& program);
void add_build(Command& program);
void add_inspect(Command& program);
void add_tasks(Command& program);
void add_show(Command& program);
void add_operators(Command& program);
void add_run(Command& program);
void add_check(Command& program);
void add_bench(Command& program);
void add_quantize(Command& program);
void add_serve(Command& program);
void add_builder(Command& program);
void add_certs(Command& program);
void add_token(Command& program);
void add_devices(Command& program);
void add_jobs(Command& program);
void add_db(Command& program);
void add_questions(Command& db);
void add_report(Command& program);
void add_doctor(Command& program);
void add_worker(Command& program);

}  // namespace hone::cli
