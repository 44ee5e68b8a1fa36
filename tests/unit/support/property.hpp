// RapidCheck with a fixed seed, so that a failure comes again on every run.
#pragma once

#include <sstream>

#include <doctest/doctest.h>
#include <rapidcheck.h>

namespace drover::testing {

// A failure shows the smallest case that was found.
template <typename Property>
void check_property(int cases, Property property) {
  rc::detail::TestParams params;
  params.seed = 20260105;
  params.maxSuccess = cases;
  const auto result = rc::detail::checkTestable(property, rc::detail::TestMetadata(), params);
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  CHECK_MESSAGE(result.template is<rc::detail::SuccessResult>(), report.str());
}

// Within a property.
inline std::size_t any_below(std::size_t end) {
  return *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, end));
}

}  // namespace drover::testing
