/* Continues the token ids in its arguments with the likeliest ones, and prints those. Build a decoder's
 * library with `--context 2048 --last-position --name model`, and then:
 *
 *   cc generate.c $(PKG_CONFIG_PATH=out pkg-config --cflags --libs model) -Wl,-rpath,$PWD/out -o generate
 *   ./generate 64 504 3575 282 4649 314
 *
 * The first argument is the number of tokens to generate. chat.py goes from text to text. */
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "model.h"

#if !defined(MODEL_CONTEXT) || defined(MODEL_INPUT_ENCODER_HIDDEN_STATES)
#error This example is for a decoder that has no encoder, built with --context.
#endif

static const size_t kOutputBytes[] = MODEL_BYTES_OF_OUTPUTS;

static int64_t tokens[MODEL_CONTEXT];
static int64_t mask[MODEL_CONTEXT];
static int64_t positions[MODEL_CONTEXT];

/* Runs the first `count` of `tokens` after those that the session holds, and leaves the next in tokens[0]. */
static int step(model_session* session, int64_t count, void* const* outputs) {
  const int64_t held = model_positions(session);
  /* A model with no mask has only the first dimension. */
  const int64_t dims[] = {count, held + count};
  const void* inputs[MODEL_NUM_INPUTS] = {[MODEL_INPUT_INPUT_IDS] = tokens};
#ifdef MODEL_INPUT_ATTENTION_MASK
  inputs[MODEL_INPUT_ATTENTION_MASK] = mask;
#endif
#ifdef MODEL_INPUT_POSITION_IDS
  inputs[MODEL_INPUT_POSITION_IDS] = positions + held;
#endif
#ifdef MODEL_INPUT_CACHE_POSITION
  inputs[MODEL_INPUT_CACHE_POSITION] = positions + held;
#endif

  int64_t shape[MODEL_RANK_OF_OUTPUT_LOGITS];
  int status = model_run(session, inputs, outputs, dims);
  if (status == MODEL_OK) status = model_result_shape(session, MODEL_OUTPUT_LOGITS, shape);
  if (status != MODEL_OK) return status;

  /* Without --last-position, there is a row of logits for each token. */
  const float* logits = (const float*)outputs[MODEL_OUTPUT_LOGITS] + ((shape[1] - 1) * shape[2]);
  tokens[0] = 0;
  for (int64_t token = 1; token < shape[2]; ++token)
    if (logits[token] > logits[tokens[0]]) tokens[0] = token;
  return MODEL_OK;
}

static int generate(int64_t prompt_length, int64_t wanted) {
  for (int64_t i = 0; i < MODEL_CONTEXT; ++i) {
    mask[i] = 1;
    positions[i] = i;
  }
  model_session* session = NULL;
  int status = model_create(0, &session);
  void* outputs[MODEL_NUM_OUTPUTS];
  for (int i = 0; i < MODEL_NUM_OUTPUTS; ++i) {
    outputs[i] = malloc(kOutputBytes[i]);
    if (outputs[i] == NULL) status = MODEL_ERROR_NO_MEMORY;
  }

  for (int64_t done = 0; done < wanted && status == MODEL_OK; ++done) {
    status = step(session, done == 0 ? prompt_length : 1, outputs);
    if (status == MODEL_OK) printf("%" PRId64 "\n", tokens[0]);
  }

  for (int i = 0; i < MODEL_NUM_OUTPUTS; ++i) free(outputs[i]);
  model_destroy(session);
  return status;
}

static bool parse(const char* text, int64_t* number) {
  char* end = NULL;
  errno = 0;
  *number = strtoll(text, &end, 10);
  return errno == 0 && end != text && *end == '\0' && *number >= 0;
}

int main(int argc, char** argv) {
  const int prompt_length = argc - 2;
  int64_t wanted = 0;
  bool valid = prompt_length >= 1 && prompt_length <= MODEL_CONTEXT && parse(argv[1], &wanted);
  for (int i = 0; valid && i < prompt_length; ++i) valid = parse(argv[i + 2], &tokens[i]);
  if (!valid) {
    fprintf(stderr, "usage: generate COUNT TOKEN_ID...    with at most %d ids\n", MODEL_CONTEXT);
    return 2;
  }

  const int status = generate(prompt_length, wanted);
  if (status != MODEL_OK) fprintf(stderr, "%s\n", model_error(status));
  return status == MODEL_OK ? 0 : 1;
}
