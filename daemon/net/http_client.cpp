#include "net/http_client.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "net/http_wire.hpp"
#include "net/route.hpp"

namespace drover::net {

struct HttpStream::Impl {
  Impl(Connection opened, Duration idle_timeout) : connection(std::move(opened)), silence(idle_timeout) {}

  Connection connection;
  Duration silence;
  HttpReader reader{connection};
  HttpHead head;
  bool read_whole = false;
};

namespace {

enum class Afterwards { close, keep_alive };

Result<std::string> format_request(const HttpRequest& request, const std::optional<Url>& proxy, Afterwards afterwards) {
  Headers headers;
  for (auto& usual : Headers{{"Host", request.url.authority()},
                             {"User-Agent", user_agent()},
                             {"Connection", afterwards == Afterwards::close ? "close" : "keep-alive"}}) {
    if (header(request.headers, usual.first).empty()) headers.push_back(std::move(usual));
  }
  headers.insert(headers.end(), request.headers.begin(), request.headers.end());
  add_credentials(headers, "Authorization", request.url);
  if (proxy) add_credentials(headers, "Proxy-Authorization", *proxy);
  if (!request.body.empty() || (request.method != "GET" && request.method != "HEAD")) {
    headers.emplace_back("Content-Length", std::to_string(request.body.size()));
  }
  const auto target = (proxy ? request.url.origin() : "") + request.url.target;
  return format_head(fmt::format("{} {} HTTP/1.1", request.method, target), headers);
}

Task<Status> ask_on(HttpStream::Impl& stream, const HttpRequest& request, const std::optional<Url>& proxy,
                    Afterwards afterwards) {
  const auto head = format_request(request, proxy, afterwards);
  if (!head) co_return fail(head);
  stream.read_whole = false;
  const auto sent = co_await stream.connection.write(*head + request.body, request.idle_timeout);
  // A server that refuses a request may answer and hang up before it has read all of it.
  if (!sent && sent.error().os_error == 0) co_return fail(sent);
  do {
    const auto expect = request.method == "HEAD" ? Expect::response_without_body : Expect::response;
    auto answer = co_await stream.reader.read_head(expect, request.idle_timeout);
    if (!answer) co_return fail(answer);
    stream.head = std::move(*answer);
  } while (stream.head.status / 100 == 1);
  if (proxy && stream.head.status == 407) co_return proxy_refusal(*proxy, request.url, stream.head.status);
  co_return Status();
}

Task<Result<HttpStream>> exchange_once(const HttpRequest& request, const DialOptions& options,
                                       Afterwards afterwards = Afterwards::close) {
  auto route = co_await dial(request.url, options);
  if (!route) co_return fail(route);
  auto stream = std::make_unique<HttpStream::Impl>(std::move(route->connection), request.idle_timeout);
  if (auto asked = co_await ask_on(*stream, request, route->forwarding_proxy, afterwards); !asked)
    co_return fail(asked);
  co_return HttpStream(std::move(stream));
}

bool is_redirect(const HttpStream& response) {
  const int status = response.status();
  const bool moved = status == 301 || status == 302 || status == 303 || status == 307 || status == 308;
  return moved && !header(response.headers(), "Location").empty();
}

Result<HttpRequest> redirected(HttpRequest request, const HttpStream& response) {
  const auto next = request.url.resolve(header(response.headers(), "Location"));
  if (!next) return fail(fmt::format("{} redirects, but {}", request.url.origin(), next.error().message));
  if (request.url.secure() && !next->secure()) {
    return fail(fmt::format("{} redirects to {}, which is not encrypted", request.url.origin(), next->origin()));
  }
  if (next->origin() != request.url.origin()) {
    std::erase_if(request.headers, [](const auto& each) {
      const auto name = text::lower(each.first);
      return name == "authorization" || name == "cookie" || name == "host";
    });
  }
  if (response.status() == 303 && request.method != "HEAD") {
    request.method = "GET";
    request.body.clear();
  }
  request.url = *next;
  --request.redirects;
  return request;
}

}  // namespace

HttpStream::HttpStream(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
HttpStream::HttpStream(HttpStream&&) noexcept = default;
HttpStream& HttpStream::operator=(HttpStream&&) noexcept = default;
HttpStream::~HttpStream() = default;

int HttpStream::status() const {
  return impl_->head.status;
}

const Headers& HttpStream::headers() const {
  return impl_->head.headers;
}

std::optional<std::uint64_t> HttpStream::content_length() const {
  return impl_->head.content_length;
}

Task<Result<std::size_t>> HttpStream::read(std::span<char> buffer) {
  return impl_->reader.read_body(buffer, impl_->silence);
}

Task<Result<std::string>> HttpStream::read_all(std::size_t limit) {
  auto body = co_await impl_->reader.read_whole_body(limit, impl_->silence);
  impl_->read_whole = body.has_value();
  co_return body;
}

Task<Result<HttpStream>> open_http(const HttpRequest& request, const DialOptions& options) {
  auto response = co_await exchange_once(request, options);
  if (!response || request.redirects <= 0 || !is_redirect(*response)) co_return response;
  const auto next = redirected(request, *response);
  if (!next) co_return fail(next);
  co_return co_await open_http(*next, options);
}

Task<Result<HttpResponse>> fetch(const HttpRequest& request, const DialOptions& options, std::size_t body_limit) {
  auto stream = co_await open_http(request, options);
  if (!stream) co_return fail(stream);
  auto body = co_await stream->read_all(body_limit);
  if (!body) co_return fail(body);
  co_return HttpResponse{.status = stream->status(), .headers = stream->headers(), .body = std::move(*body)};
}

Task<Result<HttpStream*>> HttpPoller::open(const HttpRequest& request, const DialOptions& options) {
  const auto now = std::chrono::steady_clock::now();
  const bool reusable = last_ && last_->impl_->read_whole && last_->impl_->head.keep_alive && last_->status() < 300;
  const bool same = request.url.secure() && origin_ == request.url.origin() && tls_ == options.tls;
  if (reusable && same && now - connected_ < lifetime_) {
    // The server may have hung up meanwhile, with or without a 408, which says nothing of its health.
    const auto asked = co_await ask_on(*last_->impl_, request, std::nullopt, Afterwards::keep_alive);
    const bool refused_write = asked && request.method != "GET" && last_->status() != 408;
    if (refused_write || (asked && last_->status() < 300)) co_return &*last_;
  }
  last_.reset();
  auto stream = co_await exchange_once(request, options, Afterwards::keep_alive);
  if (!stream) co_return fail(stream);
  origin_ = request.url.origin();
  tls_ = options.tls;
  connected_ = now;
  co_return &last_.emplace(std::move(*stream));
}

}  // namespace drover::net
