/* The dynamic loader, as glibc and 64-bit bionic both declare it. */
#pragma once

enum { RTLD_NOW = 2, RTLD_NODELETE = 0x1000 };

void* dlopen(const char* path, int flags);
void* dlsym(void* library, const char* name);
int dlclose(void* library);
char* dlerror(void);
