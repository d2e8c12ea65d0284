// Expecting an error that names its cause.
#pragma once

#include <gmock/gmock.h>

#include "support/error.h"

namespace hone::test {

inline auto throws(Fault fault, const std::string& words) {
  using testing::Property;
  return testing::Throws<Error>(
      testing::AllOf(Property(&Error::fault, fault), Property(&Error::what, testing::HasSubstr(words))));
}

inline auto is_refused(const std::string& words) { return throws(Fault::bad_input, words); }

}  // namespace hone::test
