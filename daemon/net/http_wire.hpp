// HTTP/1.1 messages on a connection, for clients and servers alike. Inside net/ only.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "net/connection.hpp"
#include "net/http.hpp"

namespace drover::net {

// The first line, the headers and the empty line. A header that would break out of its line is bad input.
Result<std::string> format_head(std::string_view first_line, const Headers& headers);
std::string reason_phrase(int status);
std::string user_agent();

enum class Expect { request, response, response_without_body };

struct HttpHead {
  std::string method;  // of a request
  std::string target;
  int status = 0;  // of a response
  Headers headers;
  std::optional<std::uint64_t> content_length;
  bool keep_alive = false;
  bool upgrade = false;
};

// Reads one message after another. What is not HTTP fails with os_error EPROTO, and what is too large with EMSGSIZE.
class HttpReader {
 public:
  explicit HttpReader(Connection& connection);
  ~HttpReader();

  // `limit` is for the whole head.
  Task<Result<HttpHead>> read_head(Expect expect, Duration limit);
  // As soon as any bytes have arrived; 0 at the end.
  Task<Result<std::size_t>> read_body(std::span<char> buffer, Duration silence);
  Task<Result<std::string>> read_whole_body(std::size_t limit, Duration silence);

 private:
  struct Parser;
  Task<Result<std::size_t>> receive(std::size_t room, Duration silence);
  Task<Result<HttpHead>> parse_head();

  Connection& connection_;
  std::unique_ptr<Parser> parser_;
  std::string buffer_;
  std::string_view unparsed_;  // of buffer_
};

}  // namespace drover::net
