// A shared object, loaded into this process for as long as this lives.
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

  // Throws if there is none.
  void* symbol(const std::string& name) const;

 private:
  SharedObject(const std::string& path, Descriptor memory);

  Descriptor memory_;  // The loader knows an object by its path, so the number must stay taken.
  std::unique_ptr<void, int (*)(void*)> handle_;
};

}  // namespace hone
