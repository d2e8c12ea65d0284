/* Prints the scores that a classifier gives a grey 224x224 image. Build the library with `--name model`, and
 * then:
 *
 *   cc classify.c $(PKG_CONFIG_PATH=out pkg-config --cflags --libs model) -Wl,-rpath,out -o classify
 *
 * CMakeLists.txt does the same through CMake. */
#include <stdio.h>

#include "model.h"

static float image[3 * 224 * 224];
static float scores[1000];

int main(void) {
  for (size_t i = 0; i < sizeof image / sizeof *image; ++i) image[i] = 0.5F;

  model_session* session = NULL;
  int status = model_create(0, &session);
  if (status == MODEL_OK) status = model_run(session, (const void*[]){image}, (void*[]){scores}, NULL);
  model_destroy(session);
  if (status != MODEL_OK) {
    fprintf(stderr, "%s\n", model_error(status));
    return 1;
  }
  for (size_t i = 0; i < sizeof scores / sizeof *scores; ++i) printf("%.9g\n", scores[i]);
  return 0;
}
