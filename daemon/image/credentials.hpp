// What a registry is logged in to with, and Docker's config.json as one place where that is kept.
#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/secret.hpp"
#include "base/task.hpp"
#include "image/reference.hpp"

namespace drover::image {

struct Credentials {
  Secret basic;           // base64 of user:password
  Secret identity_token;  // exchanged for a Bearer token
  Secret registry_token;  // a Bearer token itself
  std::string origin;     // where they were found, for messages

  bool empty() const { return basic.empty() && identity_token.empty() && registry_token.empty(); }
};

// A user name with a password wins over `encoded`.
Secret basic_credential(const std::string& user, const std::string& password, const std::string& encoded);

// Where Docker and Podman keep logins, by this process's environment, in the order in which they count.
std::vector<Path> docker_config_files();

// From the first of `files` that exists, or from the credential helper that it names. Where they are empty, `origin`
// may say why.
Task<Result<Credentials>> docker_credentials(const std::vector<Path>& files, const Reference& image);

}  // namespace drover::image
