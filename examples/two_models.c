/* Two libraries in one program: `head` takes the scores that `model` gives a grey image. Each library's
 * symbols start with its own name, so any number of them link together, shared or static. */
#include <stdio.h>
#include <stdlib.h>

#include "head.h"
#include "model.h"

static const size_t kImageBytes[] = MODEL_BYTES_OF_INPUTS;
static const size_t kScoreBytes[] = MODEL_BYTES_OF_OUTPUTS;
static const size_t kFeatureBytes[] = HEAD_BYTES_OF_INPUTS;
static const size_t kAnswerBytes[] = HEAD_BYTES_OF_OUTPUTS;

static void check(int status, const char* (*explain)(int)) {
  if (status == 0) return;
  fprintf(stderr, "%s\n", explain(status));
  _Exit(1);
}

static float* allocate(size_t bytes) {
  float* memory = malloc(bytes);
  check(memory != NULL ? MODEL_OK : MODEL_ERROR_NO_MEMORY, model_error);
  return memory;
}

int main(void) {
  check(kScoreBytes[0] == kFeatureBytes[0] ? HEAD_OK : HEAD_ERROR_BAD_INPUT, head_error);
  float* image = allocate(kImageBytes[0]);
  float* scores = allocate(kScoreBytes[0]);
  float* answer = allocate(kAnswerBytes[0]);
  for (size_t i = 0; i < kImageBytes[0] / sizeof *image; ++i) image[i] = 0.5F;

  /* They run in turn, so the small one needs no threads of its own. */
  model_session* model = NULL;
  head_session* head = NULL;
  check(model_create(0, &model), model_error);
  check(head_create(1, &head), head_error);
  check(model_run(model, (const void*[]){image}, (void*[]){scores}, NULL), model_error);
  check(head_run(head, (const void*[]){scores}, (void*[]){answer}, NULL), head_error);
  for (size_t i = 0; i < kAnswerBytes[0] / sizeof *answer; ++i) printf("%.9g\n", answer[i]);

  head_destroy(head);
  model_destroy(model);
  free(answer);
  free(scores);
  free(image);
  return 0;
}
