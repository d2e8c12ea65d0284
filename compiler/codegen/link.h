// Links objects into libraries, with no toolchain on the machine. Equal arguments give equal bytes.
//
// An object only reserves space for its weights, so that neither the assembler nor the linker holds them in
// memory. The functions that write a library return the weights' position in its file, and the caller writes
// them there.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "support/files.h"
#include "support/target.h"

namespace hone::codegen {

// The result needs only the C library, and any other undefined symbol is an error. `file` gives its soname.
FilePlace write_shared_object(std::string_view object, const Target& target,
                              const std::filesystem::path& file);

// Returns the bytes of a shared object that depends on no library, not even libc.
std::string link_standalone(std::string_view object, const Target& target);

FilePlace write_archive(std::string object, const std::string& member, const std::filesystem::path& file);

}  // namespace hone::codegen
