/* The version of qemu's interface that a plug-in claims. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>

int qemu_plugin_version = 1;

/* The version that dropped this function refuses plug-ins of the first. */
__attribute__((constructor)) static void choose_version(void) {
  if (dlsym(RTLD_DEFAULT, "qemu_plugin_register_vcpu_tb_exec_inline") == NULL) qemu_plugin_version = 2;
}
