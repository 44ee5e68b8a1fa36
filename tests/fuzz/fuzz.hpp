// The fuzz targets, and what they share. Each calls parsers in process, and aborts where a property does not hold.
#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"

// Both sides of EXPECT_SAME are text, and are shown where they differ.
#define EXPECT(condition) ((condition) ? void() : ::drover::fuzz::broken(__FILE__, __LINE__, #condition))
#define EXPECT_SAME(one, other) ::drover::fuzz::expect_same(__FILE__, __LINE__, one, other)

namespace drover::fuzz {

void kubelet_args(std::string_view input);
void logs(std::string_view input);
void messages(std::string_view input);
void no_proxy(std::string_view input);
void pasted(std::string_view input);
void references(std::string_view input);
void spool(std::string_view input);

[[noreturn]] void broken(const char* file, int line, std::string_view property);
void expect_same(const char* file, int line, std::string_view one, std::string_view other);

// Takes the first line off `input`. Inputs are lines, so that seeds and failures can be read.
std::string take_line(std::string_view& input);

// Whether there is a value. An error must have a message, and a code only of the catalogue.
bool is_explained(const Error& error);
template <typename T>
bool succeeded(const Result<T>& result) {
  EXPECT(result.has_value() || is_explained(result.error()));
  return result.has_value();
}

// The value, which must be there.
template <typename T>
T sure(Result<T> result) {
  if (!result) broken(__FILE__, __LINE__, "no error, but: " + result.error().message);
  return std::move(*result);
}

}  // namespace drover::fuzz
