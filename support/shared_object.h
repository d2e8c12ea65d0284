// A shared object that stays loaded in this process for the lifetime of the SharedObject.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "support/files.h"

namespace hone {

class SharedObject {
 public:
  static SharedObject from_bytes(std::string_view bytes);
  static SharedObject from_file(const std::string& path);

  // Throws if there is no such symbol.
  void* symbol(const std::string& name) const;

 private:
  SharedObject(const std::string& path, Descriptor memory);

  // Kept open: the loader identifies an object by its path, /proc/self/fd/N, so N must not be reused.
  Descriptor memory_;
  std::unique_ptr<void, int (*)(void*)> handle_;
};

}  // namespace hone
