// registries.yaml, as it is written. endpoints.hpp says what follows from it for one image.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.hpp"
#include "image/credentials.hpp"

namespace drover::image {

struct Mirror {
  struct Address {
    std::string text;
    int line = 0;
  };
  struct Rewrite {
    std::string pattern;
    std::string replacement;
    int line = 0;
  };
  std::vector<Address> endpoints;
  std::vector<Rewrite> rewrites;  // in the file's order
};

struct HostConfig {
  Credentials credentials;
  Path ca_file;
  Path cert_file;
  Path key_file;
  bool insecure_skip_verify = false;
  int tls_line = 0;
};

// Things that were passed over, each with its place. They are told along with the outcome.
using Notes = std::vector<std::string>;

struct Registries {
  Path file;
  std::map<std::string, Mirror> mirrors;  // keys are in lower case
  std::map<std::string, HostConfig> configs;
  Notes notes;

  // "FILE: line N"
  std::string place(int line) const;
};

// An error is image.registries-invalid, with the file and the line, and never quotes a value.
Result<Registries> parse_registries(std::string_view content, const Path& file);
// The first of `files` that exists. With none, nothing is configured.
Result<Registries> load_registries(const std::vector<Path>& files);

}  // namespace drover::image
