#include "support/current_error.h"

#include <algorithm>
#include <system_error>

#include "support/files.h"

namespace hone {

Error current_error() {
  try {
    if (std::current_exception()) throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return failure(kOutOfMemory, Shortage::memory_or_time);
  } catch (const std::system_error& error) {
    return failure(
        error.code() == std::errc::resource_unavailable_try_again
            ? "a thread cannot start: out of memory, or at the limit on processes"
            : error.what(),
        std::ranges::count(kErrorsOfNoRoom, error.code().value()) > 0 ? Shortage::room : Shortage::none);
  } catch (const std::exception& error) {
    return failure(error.what());
  }
  return failure("internal error: the program cannot go on");
}

}  // namespace hone
