// Shows a job's progress: a live table on a terminal, and plain lines otherwise. Progress goes to stderr, and
// the result to stdout.
#pragma once

#include "cli/output.h"
#include "db/records.h"
#include "proto/tuning.pb.h"

namespace hone::cli {

class JobDisplay {
 public:
  JobDisplay();

  void show(const v1::JobStatus& status);

 private:
  void draw(const v1::JobStatus& status);

  bool is_terminal_;
  size_t lines_drawn_ = 0;
  int notes_shown_ = 0;
  std::string activity_;
  double shown_at_ = 0;
};

// Throws unless the job is done.
void require_done(const v1::JobStatus& status);
// Throws if the job's model is slower than its baseline's by more than --max-regression.
void require_no_regression(const v1::JobStatus& status, const db::Query& query);

Record result_of(const v1::JobStatus& status, const db::Query& query);
void print_result(const v1::JobStatus& status, const db::Query& query);

}  // namespace hone::cli
