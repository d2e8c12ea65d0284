/* Preloaded into Python, this makes CPUID trap, and answers it as a processor with only AVX2 would. */
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static void answer(int number, siginfo_t* fault, void* context) {
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  if (fault->si_code != SI_KERNEL || memcmp((const void*)registers[REG_RIP], "\x0f\xa2", 2) != 0) {
    signal(number, SIG_DFL);
    return;
  }
  const unsigned leaf = registers[REG_RAX];
  const unsigned subleaf = registers[REG_RCX];
  unsigned a, b, c, d;
  syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1);
  __cpuid_count(leaf, subleaf, a, b, c, d);
  syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0);
  if (leaf == 7 && subleaf == 0) {
    b &= ~0xdc230000U; /* AVX-512 F, DQ, IFMA, PF, ER, CD, BW and VL. */
    c &= ~0x00005842U; /* VBMI, VBMI2, VNNI, BITALG and VPOPCNTDQ. */
    d &= ~0x03c0010cU; /* AMX, and the rest of AVX-512. */
  }
  if (leaf == 7 && subleaf == 1) a = d = 0; /* AVX-VNNI, bfloat16 and AVX10. */
  registers[REG_RAX] = a;
  registers[REG_RBX] = b;
  registers[REG_RCX] = c;
  registers[REG_RDX] = d;
  registers[REG_RIP] += 2;
}

/* hone is told its target, and its runner handles faults itself. */
__attribute__((constructor)) static void start(void) {
  if (strncmp(program_invocation_short_name, "python", strlen("python")) != 0) return;
  const struct sigaction action = {.sa_sigaction = answer, .sa_flags = SA_SIGINFO};
  if (sigaction(SIGSEGV, &action, NULL) == 0 && syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0) == 0) return;
  perror("--avx2 needs a processor that can trap CPUID");
  _exit(1);
}
