/* The probe as a program that reads commands from standard input. */
#include "device_agent/probe/platform.h"
#include "device_agent/probe/system_calls.h"

typedef struct SignalDetails {
  int number;
  int error;
  int code;
  void* address;
} SignalDetails;

/* The Linux kernel's `struct sigaction`, because each C library has its own. The fields after `flags` stay
 * zero. */
typedef struct SignalAction {
  void (*handler)(int, const SignalDetails*, void*);
  unsigned long flags;
  unsigned long rest[4];
} SignalAction;

enum { SIGILL = 4, SIGTRAP = 5, SIGBUS = 7, SIGFPE = 8, SIGSEGV = 11, WITH_DETAILS = 4 };

static _Noreturn void leave(long status) {
  for (;;) syscall(CALL_EXIT_GROUP, status);
}

void probe_die(const char* complaint) {
  transfer_all(CALL_WRITE, 2, complaint, length_of(complaint));
  leave(1);
}

static void report(int number, const SignalDetails* details, void* context) {
  (void)context;
  const ProbeReply reply = {number, (uintptr_t)details->address, 0};
  transfer_all(CALL_WRITE, 1, &reply, sizeof(reply));
  leave(128 + number);
}

void probe_serve(ProbeReply (*obey)(const ProbeCommand*, const char*, char*)) {
  static const int kFatal[] = {SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV};
  const SignalAction action = {report, WITH_DETAILS, {0}};
  for (size_t i = 0; i < sizeof(kFatal) / sizeof(*kFatal); ++i)
    syscall(CALL_SIGACTION, (long)kFatal[i], &action, 0L, 8L);

  static _Alignas(8) char in[PROBE_MOST_BYTES];
  static struct {
    ProbeReply reply;
    char out[PROBE_MOST_BYTES];
  } answer;
  ProbeCommand command;
  while (transfer_all(CALL_READ, 0, &command, sizeof(command))) {
    if (command.in_bytes > sizeof(in) || command.out_bytes > sizeof(answer.out))
      probe_die("the probe got a malformed command\n");
    if (!transfer_all(CALL_READ, 0, in, command.in_bytes)) break;
    answer.reply = obey(&command, in, answer.out);
    const bool lives = answer.reply.signal == 0;
    if (!transfer_all(CALL_WRITE, 1, &answer, sizeof(ProbeReply) + (lives ? command.out_bytes : 0)) || !lives)
      break;
  }
  leave(0);
}
