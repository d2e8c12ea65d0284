/* Inside this folder: what hone's plug-ins use of qemu. Debian ships no header for them, so this declares the
 * few functions that they need, which every version has. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef void (*OnCall)(uint64_t plugin, unsigned cpu, int64_t number, uint64_t, uint64_t, uint64_t, uint64_t);

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, void (*on_translation)(uint64_t, void*));
void qemu_plugin_register_vcpu_tb_exec_cb(void* block, void (*on_entry)(unsigned, void*), int flags,
                                          void* data);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t plugin, OnCall on_call);
size_t qemu_plugin_tb_n_insns(const void* block);
void* qemu_plugin_tb_get_insn(const void* block, size_t number);
size_t qemu_plugin_insn_size(const void* instruction);
void* qemu_plugin_insn_haddr(const void* instruction);
void qemu_plugin_register_vcpu_mem_cb(void* instruction,
                                      void (*on_access)(unsigned, uint32_t, uint64_t, void*), int flags,
                                      int directions, void* data);
unsigned qemu_plugin_mem_size_shift(uint32_t access);
bool qemu_plugin_mem_is_store(uint32_t access);
