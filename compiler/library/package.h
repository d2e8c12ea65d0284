// Inside this folder: the text files that let C, CMake, pkg-config and Python use a library.
#pragma once

#include <map>
#include <string>

#include "compiler/tasks/program.h"

namespace hone {

// Returns the files' contents, by file name.
std::map<std::string, std::string> package_files(const Program& program, const std::string& name,
                                                 const Target& target);

}  // namespace hone
