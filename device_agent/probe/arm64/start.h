/* Inside this folder: a program's entry, with no C library's start-up file. The loader has already run the
 * library's own initialisers. */
#pragma once

/* Gets the number of arguments, followed by their addresses. */
_Noreturn void probe_main(const long* stack);

__asm__(".text\n.globl _start\n_start:\nmov x29, #0\nmov x30, #0\nmov x0, sp\nb probe_main");
