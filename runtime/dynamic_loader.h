/* The dynamic loader, as glibc, 64-bit bionic and a DSP's shell all declare it. */
#pragma once

enum { RTLD_NOW = 2, RTLD_NODELETE = 0x1000 };

void* dlopen(const char* path, int flags);
void* dlsym(void* library, const char* name);
int dlclose(void* library);
char* dlerror(void);
