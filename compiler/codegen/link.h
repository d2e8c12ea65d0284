// Objects into libraries, with no toolchain on the machine. Equal arguments give equal bytes.
//
// An object only reserves room for its weights, so that neither the assembler nor the linker holds them. The
// functions that write a library say where in its file they go, and the caller writes them there.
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

// A shared object that needs nothing at all, as bytes.
std::string link_standalone(std::string_view object, const Target& target);

FilePlace write_archive(std::string object, const std::string& member, const std::filesystem::path& file);

}  // namespace hone::codegen
