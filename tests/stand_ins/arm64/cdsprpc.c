/* Stands in for a Snapdragon's libcdsprpc.so. Its DSP is qemu-hexagon, running the probe that STAND_IN_DSP
 * names. It shares nothing with runtime/fastrpc.h: its numbers are taken from Qualcomm's remote.h afresh. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "device_agent/probe/protocol.h"

typedef union Argument {
  struct {
    char* data;
    size_t bytes;
  } buffer;
  uint64_t handle;
} Argument;

enum {
  FAILED = 0x27,
  UNSIGNED_MODULE = 2,
  DSP_INFO = 2,
  COMPUTE_DOMAIN = 3,
  ARCHITECTURE = 6,
  VECTOR_UNITS = 3,

  EVERY_VOTE = 7,
  SYSTEM_HEAP = 25
};

static int channel = -1;
static pid_t dsp;
static int allows_unsigned;
static int is_dead;
static uint64_t entry;

static uint64_t ask(ProbeCommand command, const void* in, void* out) {
  ProbeReply reply = {0};
  is_dead =
      is_dead || send(channel, &command, sizeof(command), MSG_NOSIGNAL) < 0 ||
      (command.in_bytes > 0 && send(channel, in, command.in_bytes, MSG_NOSIGNAL) < 0) ||
      recv(channel, &reply, sizeof(reply), MSG_WAITALL) != sizeof(reply) || reply.signal != 0 ||
      (command.out_bytes > 0 && recv(channel, out, command.out_bytes, MSG_WAITALL) != command.out_bytes);
  return is_dead ? 0 : reply.value;
}

static uint64_t room_for(size_t bytes) { return (bytes / PROBE_GUARD_BYTES + 1) * PROBE_GUARD_BYTES; }

static uint32_t piece_of(size_t left) { return left < PROBE_MOST_BYTES ? left : PROBE_MOST_BYTES; }

/* Without `data`, it holds junk, as a buffer that comes out may. */
static uint64_t copy_in(const void* data, size_t bytes) {
  const uint64_t place = ask((ProbeCommand){PROBE_MAP, .arguments = {room_for(bytes)}}, NULL, NULL);
  if (data == NULL) ask((ProbeCommand){PROBE_FILL, 8, .arguments = {place, bytes}}, "junkjunk", NULL);
  for (size_t done = 0; data != NULL && done < bytes; done += PROBE_MOST_BYTES) {
    const uint32_t piece = piece_of(bytes - done);
    ask((ProbeCommand){PROBE_FILL, piece, .arguments = {place + done, piece}}, (const char*)data + done,
        NULL);
  }
  return place;
}

/* Also frees it. */
static void copy_out(uint64_t place, void* data, size_t bytes) {
  for (size_t done = 0; data != NULL && done < bytes; done += PROBE_MOST_BYTES)
    ask((ProbeCommand){PROBE_READ, 0, piece_of(bytes - done), .arguments = {place + done}}, NULL,
        (char*)data + done);
  ask((ProbeCommand){PROBE_UNMAP, .arguments = {place, room_for(bytes)}}, NULL, NULL);
}

int remote_handle64_invoke(uint64_t handle, uint32_t scalars, Argument* arguments) {
  const unsigned in = scalars >> 16 & 0xff;
  const unsigned buffers = in + (scalars >> 8 & 0xff);
  const unsigned all = buffers + (scalars >> 4 & 0xf) + (scalars & 0xf);
  uint64_t theirs[16] = {0};
  for (unsigned k = 0; k < all; ++k) {
    const Argument* it = &arguments[k];
    theirs[k] = k >= buffers
                    ? it->handle
                    : copy_in(k < in ? it->buffer.data : NULL, it->buffer.bytes) | it->buffer.bytes << 32;
  }
  const uint64_t table = copy_in(theirs, sizeof(theirs));
  const int status =
      (int)ask((ProbeCommand){PROBE_CALL, .times = 1,
                              .arguments = {entry, (uint32_t)handle, handle >> 32, scalars, table}},
               NULL, NULL);
  copy_out(table, theirs, sizeof(theirs));
  for (unsigned k = 0; k < all; ++k) {
    if (k >= buffers) arguments[k].handle = theirs[k];
    if (k < buffers)
      copy_out((uint32_t)theirs[k], k < in ? NULL : arguments[k].buffer.data, arguments[k].buffer.bytes);
  }
  return is_dead ? FAILED : status;
}

static void start_dsp(void) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) abort();
  dsp = fork();
  if (dsp == 0) {
    dup2(ends[1], STDIN_FILENO);
    dup2(ends[1], STDOUT_FILENO);
    execl("/usr/bin/qemu-hexagon", "qemu-hexagon", secure_getenv("STAND_IN_DSP"), NULL);
    _exit(1);
  }
  close(ends[1]);
  channel = ends[0];
  is_dead = 0;
}

/* What the DSP's clients have voted for. */
static int power(void) {
  const char name[] = "emulated_power";
  const uint64_t function = ask((ProbeCommand){PROBE_SYMBOL, sizeof(name)}, name, NULL);
  return (int)ask((ProbeCommand){PROBE_CALL, .times = 1, .arguments = {function}}, NULL, NULL);
}

static FILE* find_skeleton(const char* name) {
  const char* folders = secure_getenv("ADSP_LIBRARY_PATH");
  for (size_t length = 0; folders != NULL && *folders != 0; folders += length + (folders[length] == ';')) {
    length = strcspn(folders, ";");
    char path[1000];
    snprintf(path, sizeof(path), "%.*s/%s", (int)length, folders, name);
    FILE* file = fopen(path, "rb");
    if (file != NULL) return file;
  }
  return NULL;
}

int remote_handle64_open(const char* uri, uint64_t* handle) {
  char name[300];
  char symbol[300];
  if (!allows_unsigned || secure_getenv("STAND_IN_DSP") == NULL ||
      strstr(uri, "&_modver=1.0&_dom=cdsp") == NULL ||
      sscanf(uri, "file:///%299[^?]?%299[^&]", name, symbol) != 2)
    return FAILED;
  FILE* file = find_skeleton(name);
  if (file == NULL) return FAILED;
  fseek(file, 0, SEEK_END);
  const size_t bytes = ftell(file);
  char* object = malloc(bytes);
  fseek(file, 0, SEEK_SET);
  if (fread(object, 1, bytes, file) != bytes) abort();
  fclose(file);

  start_dsp();
  char error[PROBE_ERROR_BYTES];
  const uint64_t library =
      ask((ProbeCommand){PROBE_LOAD, 0, sizeof(error), .arguments = {copy_in(object, bytes), bytes}}, NULL,
          error);
  free(object);
  entry = library == 0
              ? 0
              : ask((ProbeCommand){PROBE_SYMBOL, strlen(symbol) + 1, .arguments = {library}}, symbol, NULL);
  if (entry == 0) return FAILED;
  int length = (int)strlen(uri) + 1;
  Argument arguments[] = {
      {.buffer = {(char*)&length, sizeof(length)}}, {.buffer = {(char*)uri, length}}, {.handle = 0}};
  const int status = remote_handle64_invoke(0, 2 << 16 | 1, arguments);
  *handle = arguments[2].handle;
  if (power() != EVERY_VOTE) abort();
  return status;
}

int remote_handle64_close(uint64_t handle) {
  Argument argument = {.handle = handle};
  const int status = remote_handle64_invoke(0, 1 << 24 | 1 << 4, &argument);
  if (power() != 0) abort();
  close(channel);
  waitpid(dsp, NULL, 0);
  return status;
}

int remote_session_control(uint32_t request, const int* data, uint32_t bytes) {
  if (request == UNSIGNED_MODULE && bytes == 8 && data[0] == COMPUTE_DOMAIN) allows_unsigned = data[1];
  return 0;
}

int remote_handle_control(uint32_t request, uint32_t* data, uint32_t bytes) {
  /* Firmware from before the Snapdragon 888 does not know the request. */
  if (request != DSP_INFO || bytes != 12 || data[0] != COMPUTE_DOMAIN ||
      secure_getenv("STAND_IN_OLD_DSP") != NULL)
    return FAILED;
  data[2] = data[1] == ARCHITECTURE ? 0x8a68 : data[1] == VECTOR_UNITS ? 2 : 0;
  return 0;
}

void* rpcmem_alloc(int heap, uint32_t flags, int bytes) {
  return heap == SYSTEM_HEAP && flags == 1 ? malloc(bytes) : NULL;
}
void rpcmem_free(void* buffer) { free(buffer); }
