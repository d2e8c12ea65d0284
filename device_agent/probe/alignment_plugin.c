/* A plug-in for qemu-hexagon. A real Hexagon faults on a scalar access that is not aligned to its size, but
 * qemu allows it. This plug-in ends the emulator at the first such access. */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "device_agent/probe/qemu_plugin.h"

enum { PACKET_WORDS = 4, READS_AND_WRITES = 3 };

/* `vmemu` may use any address, but qemu performs it as 8-byte loads, which must not count as misaligned. */
static bool loads_unaligned_vector(const void* packet) {
  const uint32_t* words = qemu_plugin_insn_haddr(packet);
  bool found = false;
  for (size_t k = 0; k < qemu_plugin_insn_size(packet) / sizeof(*words) && k < PACKET_WORDS; ++k)
    found = found || (words[k] & 0xf8e000e0) == 0x280000e0;
  return found;
}

static void on_access(unsigned cpu, uint32_t access, uint64_t address, void* is_excused) {
  (void)cpu;
  const unsigned bytes = 1U << qemu_plugin_mem_size_shift(access);
  if (address % bytes == 0 || (is_excused != NULL && bytes == 8 && !qemu_plugin_mem_is_store(access))) return;
  fprintf(stderr, "a misaligned access of %u bytes, which faults on a Hexagon\n", bytes);
  _Exit(128 + SIGBUS);
}

static void on_translation(uint64_t plugin, void* block) {
  (void)plugin;
  for (size_t number = 0; number < qemu_plugin_tb_n_insns(block); ++number) {
    void* packet = qemu_plugin_tb_get_insn(block, number);
    qemu_plugin_register_vcpu_mem_cb(packet, on_access, 0, READS_AND_WRITES,
                                     loads_unaligned_vector(packet) ? packet : NULL);
  }
}

int qemu_plugin_install(uint64_t plugin) {
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
  return 0;
}
