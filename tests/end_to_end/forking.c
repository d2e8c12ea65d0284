/* A child creates a session and destroys the one that it inherited, and then the parent goes on with its own.
 * The model negates one float. It prints the status of the child's run of the inherited session. */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "model.h"

static int negate(model_session* session) {
  const float x = 3;
  float y = 0;
  const int status = model_run(session, (const void*[]){&x}, (void*[]){&y}, NULL);
  return status == MODEL_OK && y != -x ? -1 : status;
}

static int be_child(model_session* inherited) {
  alarm(30);
  model_session* own = NULL;
  if (model_create(3, &own) != MODEL_OK) return 1;
  printf("%d\n", negate(inherited));
  model_destroy(inherited);
  const int status = negate(own);
  model_destroy(own);
  return status;
}

int main(void) {
  model_session* session = NULL;
  if (model_create(3, &session) != MODEL_OK || negate(session) != MODEL_OK) return 1;
  const pid_t child = fork();
  if (child == 0) return be_child(session);
  int ending = 0;
  if (waitpid(child, &ending, 0) != child || ending != 0) return 2;
  if (negate(session) != MODEL_OK) return 3;
  model_destroy(session);
  return 0;
}
