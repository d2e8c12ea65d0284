#include "device_agent/phone_setup.h"

#include <algorithm>
#include <regex>

#include "device_agent/cores.h"
#include "device_agent/device_key.h"
#include "device_agent/probe/probe.h"
#include "device_agent/probe/programs.h"
#include "runtime/cpu.h"
#include "support/error.h"
#include "support/files.h"
#include "support/hash.h"
#include "support/hexagon_object.h"
#include "support/target.h"
#include "support/text.h"

namespace hone {
namespace {

constexpr int kLeastApi = 29;

// The probe's folder on the phone. Its name has a hash of the probe, so that agents of different versions can
// share a phone.
const std::string& phones_folder() {
  static const std::string kFolder =
      "/data/local/tmp/hone-" + sha256(std::string(phone_probe()).append(dsp_probe())).substr(0, 12);
  return kFolder;
}

std::vector<std::string> probe_command(const Adb& adb, const std::string& cores) {
  const std::string& folder = phones_folder();
  // LD_LIBRARY_PATH is not set. Programs in /data/local/tmp already find the vendor's libraries after the
  // system's, and setting it would put the vendor's copies of system libraries first.
  const std::string paths = "ADSP_LIBRARY_PATH='" + folder + ";/vendor/lib/rfsa/adsp;/vendor/dsp/cdsp;/dsp' ";
  return adb.stream((cores == "dsp" ? "export " + paths + "&& " : "") + "exec " + folder + "/hone-probe " +
                    folder + " " + cores);
}

void check_system(const Adb& adb) {
  if (const std::string absence = adb.absence(); !absence.empty()) throw bad_input(absence);
  const std::string abi = adb.shell("getprop ro.product.cpu.abi");
  const std::string api = adb.shell("getprop ro.build.version.sdk");
  if (abi != "arm64-v8a" || std::strtol(api.c_str(), nullptr, 10) < kLeastApi) {
    throw bad_input("the phone " + adb.serial() + " is " + abi + " with API " + api +
                    "; hone needs arm64-v8a, and Android 10 (API 29) or later");
  }
}

// Before Android 12 there is no ro.soc.model, only the platform's code name.
std::string chip_of(const Adb& adb) {
  std::string chip = adb.shell("getprop ro.soc.model");
  if (chip.empty()) chip = adb.shell("getprop ro.board.platform");
  std::ranges::transform(chip, chip.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return chip.empty() ? "phone" : std::regex_replace(chip, std::regex("[^a-z0-9]+"), "-");
}

uint64_t ask_features(const std::vector<std::string>& probe) {
  try {
    return Probe(probe).ask(PROBE_FEATURES);
  } catch (const Error& error) {
    throw bad_input(error.what());
  }
}

}  // namespace

void install_probe(const Adb& adb) {
  const std::string& folder = phones_folder();
  if (adb.shell("test -x " + folder + "/hone-probe && echo there") == "there") return;
  const TemporaryFolder here;
  const std::string partial = folder + "/partial-" + to_hex(random_bytes(4));
  adb.shell("mkdir -p " + folder);
  const std::string skeleton = with_hexagon_version(std::string(dsp_probe()));
  for (const auto& [name, bytes] :
       {std::pair("libhone_probe_skel.so", std::string_view(skeleton)), {"hone-probe", phone_probe()}}) {
    write_file(here.path() / name, bytes);
    adb.push(here.path() / name, partial);
    adb.shell("chmod 755 " + partial + " && mv " + partial + " " + folder + "/" + name);
  }
}

PhoneSetup set_up_phone(const Adb& adb, const DeviceOptions& options) {
  const std::optional<Target> wanted =
      options.target.empty() ? std::nullopt : std::optional(parse_target(options.target));
  const bool is_dsp = wanted && wanted->is_hexagon();
  if (is_dsp && !options.cores.empty())
    throw bad_input("--cores is for a phone's CPU, and --target names its DSP");
  check_system(adb);
  install_probe(adb);

  const std::string unit = is_dsp ? "dsp" : options.cores.empty() ? "big" : options.cores;
  const std::string cores = is_dsp ? unit : choose_cores(adb.shell(kListSpeeds), unit);
  const std::string number = adb.shell("getprop ro.serialno");
  PhoneSetup setup{
      {}, probe_command(adb, cores), sha256(number.empty() ? adb.serial() : number).substr(0, 16)};
  const uint64_t features = ask_features(setup.probe);
  const auto units = static_cast<int>(features >> PROBE_UNITS_SHIFT);
  const Target own = is_dsp
                         ? newest_hexagon_for(static_cast<int>(features % (1U << PROBE_UNITS_SHIFT)))
                         : parse_target("aarch64-android" + arm64_features(static_cast<int64_t>(features)));
  const Target target = wanted.value_or(own);
  if (!runs_on(target, own))
    throw bad_input("the phone " + adb.serial() + " is " + own.name + ", and cannot run " + target.name);

  const std::string chip = chip_of(adb);
  v1::DeviceDescription& device = setup.description;
  device.set_key(device_key(options, chip + "-" + unit, target, own));
  device.set_target(target.name);
  device.set_hardware(chip + (is_dsp ? ", compute DSP" : ", " + unit + " cores"));
  device.set_cores(!is_dsp     ? static_cast<int>(std::ranges::count(cores, '1'))
                   : units > 0 ? units
                               : kThreadsOfAPhone);
  device.set_unit("ns");
  if (is_dsp) device.set_accelerator(own.name);
  return setup;
}

}  // namespace hone
