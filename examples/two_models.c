/* Two libraries in one program: `head` takes the 1,000 scores that `model` gives a grey 224x224 image, and
 * its output is named y. Each library's symbols start with its own name, so any number of them link together,
 * shared or static. */
#include <stdio.h>
#include <stdlib.h>

#include "head.h"
#include "model.h"

static float image[3 * 224 * 224];
static float scores[1000];

static void check(int status, const char* (*explain)(int)) {
  if (status == 0) return;
  fprintf(stderr, "%s\n", explain(status));
  _Exit(1);
}

int main(void) {
  for (size_t i = 0; i < sizeof image / sizeof *image; ++i) image[i] = 0.5F;

  int64_t shape[HEAD_RANK_OF_OUTPUT_Y];
  check(head_output_shape(HEAD_OUTPUT_Y, NULL, shape), head_error);
  size_t count = 1;
  for (int axis = 0; axis < HEAD_RANK_OF_OUTPUT_Y; ++axis) count *= (size_t)shape[axis];
  float* answer = calloc(count, sizeof *answer);

  /* They run in turn, so the small one needs no threads of its own. */
  model_session* model = NULL;
  head_session* head = NULL;
  check(model_create(0, &model), model_error);
  check(head_create(1, &head), head_error);
  check(model_run(model, (const void*[]){image}, (void*[]){scores}, NULL), model_error);
  check(head_run(head, (const void*[]){scores}, (void*[]){answer}, NULL), head_error);
  for (size_t i = 0; i < count; ++i) printf("%.9g\n", answer[i]);

  head_destroy(head);
  model_destroy(model);
  free(answer);
  return 0;
}
