/* A plug-in for qemu-aarch64 that counts each thread's instructions. */
#define _GNU_SOURCE
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

#include "device_agent/probe/protocol.h"
#include "device_agent/probe/qemu_plugin.h"

enum { GUEST_PREAD = 67 };

static __attribute__((tls_model("initial-exec"))) _Thread_local uint64_t executed;

static void on_entry(unsigned cpu, void* instructions) {
  (void)cpu;
  executed += (uintptr_t)instructions;
}

static void on_translation(uint64_t plugin, void* block) {
  (void)plugin;
  qemu_plugin_register_vcpu_tb_exec_cb(block, on_entry, 0, (void*)qemu_plugin_tb_n_insns(block));
}

static void on_call(uint64_t plugin, unsigned cpu, int64_t number, uint64_t descriptor, uint64_t buffer,
                    uint64_t bytes, uint64_t place) {
  (void)plugin, (void)cpu, (void)buffer, (void)bytes;
  if (number != GUEST_PREAD || descriptor != PROBE_COUNTER_DESCRIPTOR) return;
  if (pwrite(PROBE_COUNTER_DESCRIPTOR, &executed, sizeof(executed), (off_t)place) < 0) _exit(1);
}

int qemu_plugin_install(uint64_t plugin) {
  if (dup2(memfd_create("counts", 0), PROBE_COUNTER_DESCRIPTOR) < 0) return 1;
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
  qemu_plugin_register_vcpu_syscall_cb(plugin, on_call);
  return 0;
}
