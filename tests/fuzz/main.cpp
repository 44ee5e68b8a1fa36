// libFuzzer's entry points. It leaves flags with two dashes alone, so --target=NAME chooses what to run.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <span>

#include <fmt/format.h>

#include "base/text.hpp"
#include "fuzz.hpp"
#include "model/catalogue.hpp"

namespace drover::fuzz {
namespace {

using Target = void (*)(std::string_view);
Target chosen_target = nullptr;

Target target_in(std::span<char*> arguments) {
  for (const auto& [name, target] : {std::pair<std::string, Target>{"kubelet_args", kubelet_args},
                                     {"logs", logs},
                                     {"messages", messages},
                                     {"no_proxy", no_proxy},
                                     {"pasted", pasted},
                                     {"references", references},
                                     {"spool", spool}}) {
    if (std::ranges::find(arguments, "--target=" + name) != arguments.end()) return target;
  }
  fmt::print(stderr, "fuzz: give --target=NAME, with the name of a folder in tests/fuzz/seeds\n");
  std::_Exit(2);
}

}  // namespace

void broken(const char* file, int line, std::string_view property) {
  fmt::print(stderr, "{}:{}: expected {}\n", file, line, text::printable(property));
  std::abort();
}

void expect_same(const char* file, int line, std::string_view one, std::string_view other) {
  if (one != other) broken(file, line, fmt::format("the same, but:\n  {}\n  {}", one, other));
}

std::string take_line(std::string_view& input) {
  std::string line(input.substr(0, input.find('\n')));
  input.remove_prefix(std::min(line.size() + 1, input.size()));
  return line;
}

bool is_explained(const Error& error) {
  return !text::trim(error.message).empty() && (error.code.empty() || model::find_in_catalogue(error.code) != nullptr);
}

}  // namespace drover::fuzz

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  drover::fuzz::chosen_target = drover::fuzz::target_in({*arguments, static_cast<std::size_t>(*count)});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  drover::fuzz::chosen_target({reinterpret_cast<const char*>(data), size});
  return 0;
}
