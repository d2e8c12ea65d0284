/* AMX for a processor that lacks it, as a preloaded library. Each tile instruction raises SIGILL, and the
 * handler does what Intel's manual says of it, or aborts where hardware would fault.
 *
 * A library under test has its `cpuid` turned into `ud2` and its `xgetbv` into `ud1`, so that they come here
 * too. With STAND_IN_AMX=refuse, the kernel seems to refuse the tiles. */
#define _GNU_SOURCE
#include <assert.h>
#include <cpuid.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>

typedef struct Configuration {
  uint8_t palette;
  uint8_t reserved[15];
  uint16_t bytes[16];
  uint8_t rows[16];
} Configuration;

typedef union Row {
  uint8_t unsigned_bytes[64];
  int8_t bytes[64];
  uint16_t bfloats[32];
  uint32_t integers[16];
  float floats[16];
} Row;

static bool is_allowed;
static _Thread_local Configuration shape;
static _Thread_local Row tiles[8][16];

long system_call(long number, long a, long b, long c, long d, long e, long f) __asm__("syscall");
long system_call(long number, long a, long b, long c, long d, long e, long f) {
  if (number == SYS_arch_prctl && a == 0x1023 && b == 18) {
    is_allowed = getenv("STAND_IN_AMX") == NULL;
    return is_allowed ? 0 : -1;
  }
  long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
  return real(number, a, b, c, d, e, f);
}

static float widened(uint16_t bfloat) {
  return (union {
           uint32_t bits;
           float value;
         }){(uint32_t)bfloat << 16}
      .value;
}

static void multiply(bool of_bytes, int c, int a, int b) {
  assert(c != a && c != b && a != b && shape.rows[c] > 0);
  assert(shape.rows[c] == shape.rows[a] && shape.bytes[c] == shape.bytes[b] &&
         shape.bytes[a] == 4 * shape.rows[b]);
  for (int m = 0; m < shape.rows[c]; ++m) {
    for (int k = 0; k < shape.rows[b]; ++k) {
      for (int n = 0; n < shape.bytes[c] / 4; ++n) {
        for (int i = 0; of_bytes && i < 4; ++i)
          tiles[c][m].integers[n] += tiles[a][m].unsigned_bytes[4 * k + i] * tiles[b][k].bytes[4 * n + i];
        for (int i = 0; !of_bytes && i < 2; ++i)
          tiles[c][m].floats[n] +=
              widened(tiles[a][m].bfloats[2 * k + i]) * widened(tiles[b][k].bfloats[2 * n + i]);
      }
    }
  }
}

static void configure(const void* source) {
  memcpy(&shape, source, sizeof shape);
  assert(shape.palette == 1 && memcmp(shape.reserved, (uint8_t[15]){0}, sizeof shape.reserved) == 0);
  for (int tile = 0; tile < 16; ++tile) {
    assert(shape.rows[tile] <= (tile < 8 ? 16 : 0) && shape.bytes[tile] <= 64);
    assert((shape.rows[tile] == 0) == (shape.bytes[tile] == 0));
  }
  memset(tiles, 0, sizeof tiles);
}

/* A three-byte VEX instruction. Gives its length. */
static int execute(const uint8_t* code, const greg_t* registers) {
  static const int order[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                              REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  assert(is_allowed && code[0] == 0xc4 && (code[1] & 31) == 2);
  const int operation = code[3] << 4 | (code[2] & 3); /* The opcode, and the prefix that it stands for. */
  const int mode = code[4] >> 6;
  const int tile = code[4] >> 3 & 7;
  const bool has_index = mode != 3 && (code[4] & 7) == 4;
  const int base = (code[has_index ? 5 : 4] & 7) | (~code[1] >> 2 & 8);
  const int index = has_index ? (code[5] >> 3 & 7) | (~code[1] >> 3 & 8) : 4;
  assert(mode != 0 || base % 8 != 5);
  const uint8_t* rest = code + 5 + has_index;
  int32_t displacement = mode == 1 ? (int8_t)*rest : 0;
  if (mode == 2) memcpy(&displacement, rest, sizeof displacement);
  char* address = (char*)registers[order[base]] + displacement;
  const int64_t stride = index == 4 ? 0 : registers[order[index]] << (code[5] >> 6);

  if (operation == 0x490 && mode == 3) {
    shape = (Configuration){0};
  } else if (operation == 0x490) {
    configure(address + stride);
  } else if (operation == 0x5e1 || operation == 0x5c2) {
    multiply(operation == 0x5e1, tile, base, ~code[2] >> 3 & 15);
  } else {
    assert(shape.rows[tile] > 0 && (operation == 0x493 || operation == 0x4b3 || operation == 0x4b2));
    if (operation != 0x4b2) memset(tiles[tile], 0, sizeof tiles[tile]);
    for (int row = 0; row < shape.rows[tile]; ++row) {
      if (operation == 0x4b3) memcpy(&tiles[tile][row], address + row * stride, shape.bytes[tile]);
      if (operation == 0x4b2) memcpy(address + row * stride, &tiles[tile][row], shape.bytes[tile]);
    }
  }
  return (int)(rest - code) + (mode == 1 ? 1 : mode == 2 ? 4 : 0);
}

static void on_illegal_instruction(int signal, siginfo_t* info, void* context) {
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  const uint8_t* code = (const uint8_t*)registers[REG_RIP];
  if (code[0] == 0x0f && code[1] == 0x0b) {
    const unsigned leaf = registers[REG_RAX];
    const unsigned part = registers[REG_RCX];
    unsigned a, b, c, d;
    __cpuid_count(leaf, part, a, b, c, d);
    registers[REG_RAX] = a;
    registers[REG_RBX] = b;
    registers[REG_RCX] = c;
    registers[REG_RDX] = d | (leaf == 7 && part == 0 ? 1 << 22 | 1 << 24 | 1 << 25 : 0);
    registers[REG_RIP] += 2;
  } else if (code[0] == 0x0f && code[1] == 0xb9) {
    registers[REG_RAX] = 0x600e7;
    registers[REG_RDX] = 0;
    registers[REG_RIP] += 3;
  } else {
    registers[REG_RIP] += execute(code, registers);
  }
}

/* A library's workers block every signal, and a blocked SIGILL kills. */
int pthread_sigmask(int how, const sigset_t* newmask, sigset_t* oldmask) {
  sigset_t others = newmask != NULL ? *newmask : (sigset_t){0};
  sigdelset(&others, SIGILL);
  return sigprocmask(how, newmask != NULL ? &others : NULL, oldmask);
}

__attribute__((constructor)) static void install(void) {
  sigaction(SIGILL, &(struct sigaction){.sa_sigaction = on_illegal_instruction, .sa_flags = SA_SIGINFO},
            NULL);
}
