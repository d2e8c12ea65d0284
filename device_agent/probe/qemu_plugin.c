/* The version of qemu's plug-in API that a plug-in declares. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>

int qemu_plugin_version = 1;

/* The qemu release that dropped this function also rejects plug-ins that declare version 1. */
__attribute__((constructor)) static void choose_version(void) {
  if (dlsym(RTLD_DEFAULT, "qemu_plugin_register_vcpu_tb_exec_inline") == NULL) qemu_plugin_version = 2;
}
