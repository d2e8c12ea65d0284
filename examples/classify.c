/* Prints the float scores that a classifier gives a grey image. Build the library with `--name model`, and
 * then:
 *
 *   cc classify.c $(PKG_CONFIG_PATH=out pkg-config --cflags --libs model) -Wl,-rpath,$PWD/out -o classify
 *
 * CMakeLists.txt does the same through CMake. */
#include <stdio.h>
#include <stdlib.h>

#include "model.h"

#if MODEL_NUM_INPUTS != 1 || MODEL_NUM_OUTPUTS != 1 || MODEL_NUM_DIMS != 0
#error This example is for a model with one input and one output, of fixed sizes.
#endif

static const size_t kInputBytes[] = MODEL_BYTES_OF_INPUTS;
static const size_t kOutputBytes[] = MODEL_BYTES_OF_OUTPUTS;

static int classify(float* image, float* scores) {
  for (size_t i = 0; i < kInputBytes[0] / sizeof *image; ++i) image[i] = 0.5F;

  model_session* session = NULL;
  int status = model_create(0, &session);
  if (status == MODEL_OK) status = model_run(session, (const void*[]){image}, (void*[]){scores}, NULL);
  model_destroy(session);
  if (status != MODEL_OK) return status;

  for (size_t i = 0; i < kOutputBytes[0] / sizeof *scores; ++i) printf("%.9g\n", scores[i]);
  return MODEL_OK;
}

int main(void) {
  float* image = malloc(kInputBytes[0]);
  float* scores = malloc(kOutputBytes[0]);
  const int status = image != NULL && scores != NULL ? classify(image, scores) : MODEL_ERROR_NO_MEMORY;
  if (status != MODEL_OK) fprintf(stderr, "%s\n", model_error(status));
  free(image);
  free(scores);
  return status == MODEL_OK ? 0 : 1;
}
