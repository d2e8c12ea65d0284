/* Inside this folder: the entry point of a program that is linked without the C library's start-up file. The
 * dynamic loader has already run the C library's initialisers. */
#pragma once

/* `stack` points at argc, which is followed by argv's pointers. */
_Noreturn void probe_main(const long* stack);

__asm__(".text\n.globl _start\n_start:\nmov x29, #0\nmov x30, #0\nmov x0, sp\nb probe_main");
