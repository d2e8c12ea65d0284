// Resolves a user's --device, --target, --threads and --name into what is compiled.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "db/records.h"
#include "support/target.h"

namespace hone {

// The user's --device, --target and --threads. Each is empty or 0 if it was left out.
struct Wishes {
  std::string device;
  std::string target;
  int64_t threads = 0;
};

// "there are a (x86-64-v3) and b (x86-64-v4)"
std::string list_of(const std::vector<db::Device>& devices);

// The devices that can run the requested target.
std::vector<db::Device> fitting(const Wishes& wishes, std::vector<db::Device> devices);

// The device that the user named, or the only one that fits. Anything else is bad input that lists them.
db::Setting choose_setting(const Wishes& wishes, const std::vector<db::Device>& devices);

// For a build with no server. The default device is this machine, which need not be in the log. A target that
// this machine cannot run selects the only logged device that can, or no device if none can.
db::Setting choose_local_setting(const Wishes& wishes, const std::vector<db::Device>& logged);

// Calls `choose` for each variant of a library with several targets. Targets that cannot share one library
// are bad input.
std::vector<db::Setting> choose_variants(const std::vector<Wishes>& wishes, const std::string& job,
                                         const std::function<db::Setting(const Wishes&)>& choose);

Machine machine_of(const db::Setting& setting);

// The name as given, which must be a C identifier, or else one made from the model's.
std::string library_name(const std::string& given, const std::filesystem::path& model);

}  // namespace hone
