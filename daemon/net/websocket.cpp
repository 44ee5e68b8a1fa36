#include "net/websocket.hpp"

#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/websocket/stream.hpp>
#include <fmt/format.h>

#include "base/text.hpp"
#include "model/messages.hpp"
#include "net/beast_stream.hpp"
#include "net/http_wire.hpp"
#include "net/route.hpp"
#include "net/upgrade.hpp"

namespace drover::net {
namespace {

namespace websocket = boost::beast::websocket;
using ErrorCode = boost::system::error_code;

constexpr Duration longest_silence = 30s;  // Beast pings after half of it
constexpr Duration sign_of_life_interval = 10s;
constexpr Duration closing_limit = 2s;
constexpr std::size_t close_reason_bytes = 123;  // RFC 6455

// The one handler type of every operation.
struct Completion {
  std::function<void(ErrorCode)> resume;
  void operator()(ErrorCode error, std::size_t /*bytes*/ = 0) const { resume(error); }
};

struct PendingStep {
  std::shared_ptr<Connection> connection;
  std::function<Result<Attempt>(Connection&)> step;
  BeastStream::Callback done;

  static void run_when(Need need, const std::shared_ptr<PendingStep>& self) {
    self->connection->when_ready(need, [self] {
      const auto outcome = self->step(*self->connection);
      if (!outcome) {
        const int number = outcome.error().os_error;
        self->done(ErrorCode(number == 0 ? EPROTO : number, boost::system::system_category()), 0);
      } else if (outcome->need != Need::nothing) {
        run_when(outcome->need, self);
      } else {
        self->done(outcome->bytes == 0 ? ErrorCode(boost::asio::error::eof) : ErrorCode(), outcome->bytes);
      }
    });
  }
};

Error upgrade_refusal(const Url& url, const websocket::response_type& response) {
  if (auto error = model::error_in(response.body()); error && !error->message.empty()) {
    error->retryable = response.result_int() >= 500;
    return *error;
  }
  const auto status = static_cast<int>(response.result_int());
  const bool unwelcome = status == 401 || status == 403;
  return {.code = unwelcome ? faults::enroll::credential_revoked : Code(),
          .message = fmt::format("{} answered {} {} instead of opening a WebSocket", url.to_string(), status,
                                 reason_phrase(status)),
          .retryable = !unwelcome};
}

}  // namespace

void BeastStream::start(Step step, bool nothing_to_do, Callback done) {
  if (nothing_to_do) {
    connection_->when_ready(Need::nothing, [done = std::move(done)] { done({}, 0); });
  } else {
    PendingStep::run_when(Need::nothing,
                          std::make_shared<PendingStep>(PendingStep{connection_, std::move(step), std::move(done)}));
  }
}

struct WebSocket::Impl {
  explicit Impl(Connection opened) : stream(BeastStream(std::move(opened))) {
    stream.set_option(websocket::stream_base::timeout{longest_silence, longest_silence, true});
    stream.read_message_max(limits::message_bytes);
    stream.auto_fragment(false);
  }

  Connection& connection() { return stream.next_layer().connection(); }

  // Beast cannot resume an operation that was given up, so cancelling closes the connection.
  Task<ErrorCode> run(std::function<void(Completion)> operation) {
    ErrorCode outcome;
    const auto start = [&](auto handler) {
      auto slot = boost::asio::get_associated_cancellation_slot(handler);
      if (slot.is_connected()) slot.assign([this](boost::asio::cancellation_type) { connection().close(); });
      operation({[&outcome, kept = std::make_shared<decltype(handler)>(std::move(handler))](ErrorCode error) {
        outcome = error;
        (*kept)();
      }});
    };
    co_await boost::asio::async_initiate<const boost::asio::use_awaitable_t<>&, void()>(start,
                                                                                        boost::asio::use_awaitable);
    if ((co_await boost::asio::this_coro::cancellation_state).cancelled() != boost::asio::cancellation_type::none) {
      throw boost::system::system_error(boost::asio::error::operation_aborted);
    }
    co_return outcome;
  }

  Failure timed_out(std::string_view how) {
    return fail(
        Error{.code = faults::net::timeout,
              .message = fmt::format("{} {} for {}", connection().peer(), how, format_duration(longest_silence)),
              .retryable = true});
  }

  Failure ended(ErrorCode error) {
    if (error == boost::beast::error::timeout) return timed_out("was silent");
    const auto& peer = connection().peer();
    if (error == websocket::error::message_too_big || stream.reason().code == websocket::close_code::too_big) {
      return fail(Error{.message = fmt::format("a message {} {} was larger than the limit of {}",
                                               error == websocket::error::message_too_big ? "from" : "to", peer,
                                               text::format_bytes(limits::message_bytes)),
                        .retryable = true});
    }
    const auto& given = stream.reason().reason;
    auto message = fmt::format("the connection to {} broke: {}", peer, error.message());
    if (error == websocket::error::closed || error == boost::asio::error::eof || !given.empty()) {
      message = fmt::format("{} closed the connection{}{}", peer, given.empty() ? "" : ": ",
                            text::one_line({given.data(), given.size()}));
    }
    return fail(Error{.message = message, .retryable = true});
  }

  // The rest of a message that has begun. To Beast any byte ends a silence, and it pings only into silence.
  Task<Status> read_rest(boost::beast::flat_buffer& message) {
    auto last_progress = std::chrono::steady_clock::now();
    auto last_sign = last_progress;
    for (auto size_then = message.size(); !stream.is_message_done();) {
      const auto now = std::chrono::steady_clock::now();
      if (message.size() - size_then >= least_progress_bytes) {
        size_then = message.size();
        last_progress = now;
      } else if (now - last_progress >= longest_silence) {
        connection().close();
        co_return timed_out("sent next to nothing");
      }
      // The sender's pings wait behind its message, so on a slow link it would hear nothing until that has arrived.
      if (now - last_sign >= sign_of_life_interval && !writing && !closing) {
        last_sign = now;
        const auto error = co_await run([&](Completion done) { stream.async_pong({}, std::move(done)); });
        if (error) co_return ended(error);
      }
      if (const auto error = co_await read_piece(message)) co_return ended(error);
    }
    co_return Status();
  }

  Task<ErrorCode> read_piece(boost::beast::flat_buffer& message) {
    return run([this, &message](Completion done) { stream.async_read_some(message, 0, std::move(done)); });
  }

  websocket::stream<BeastStream, false> stream;
  bool writing = false;
  bool closing = false;
};

WebSocket::WebSocket(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
WebSocket::WebSocket(WebSocket&&) noexcept = default;
WebSocket& WebSocket::operator=(WebSocket&&) noexcept = default;
WebSocket::~WebSocket() = default;

Task<Result<std::string>> WebSocket::read() {
  boost::beast::flat_buffer message;
  if (const auto error = co_await impl_->read_piece(message)) co_return impl_->ended(error);
  if (!impl_->stream.is_message_done()) {
    if (const auto rest = co_await impl_->read_rest(message); !rest) co_return fail(rest);
  }
  co_return std::string(std::string_view(static_cast<const char*>(message.data().data()), message.size()));
}

Task<Status> WebSocket::write(std::string_view message) {
  return write_joined({message});
}

Task<Status> WebSocket::write_joined(Parts parts) {
  using boost::asio::buffer;
  const std::array<boost::asio::const_buffer, 3> buffers{buffer(parts[0]), buffer(parts[1]), buffer(parts[2])};
  impl_->writing = true;
  const auto error = co_await impl_->run([&](Completion done) { impl_->stream.async_write(buffers, std::move(done)); });
  impl_->writing = false;
  if (error) co_return impl_->ended(error);
  co_return Status();
}

Task<> WebSocket::close(std::string_view reason) {
  if (std::exchange(impl_->closing, true) || !impl_->stream.is_open()) co_return;
  const websocket::close_reason frame(websocket::close_code::normal,
                                      text::shorten(text::valid_utf8(reason), close_reason_bytes));
  co_await within(closing_limit,
                  impl_->run([&](Completion done) { impl_->stream.async_close(frame, std::move(done)); }));
  impl_->connection().close();
}

Task<Result<WebSocket>> connect_websocket(const Url& url, const Headers& headers, std::string_view subprotocol,
                                          const DialOptions& options) {
  if (const auto valid = format_head(url.target, headers); !valid) co_return fail(valid);
  // A proxy that forwards plain HTTP drops the upgrade, so there is always a tunnel.
  auto tunnelled = url;
  if (!url.secure()) tunnelled.scheme = "ws";
  auto route = co_await dial(tunnelled, options);
  if (!route) co_return fail(route);
  auto impl = std::make_unique<WebSocket::Impl>(std::move(route->connection));
  impl->stream.set_option(websocket::stream_base::decorator(
      [headers, protocol = std::string(subprotocol)](websocket::request_type& request) {
        request.set("User-Agent", user_agent());
        if (!protocol.empty()) request.set("Sec-WebSocket-Protocol", protocol);
        for (const auto& [name, value] : headers) request.set(name, value);
      }));
  websocket::response_type response;
  const auto host = url.authority();
  const auto error = co_await impl->run(
      [&](Completion done) { impl->stream.async_handshake(response, host, url.target, std::move(done)); });
  if (error == websocket::error::upgrade_declined) co_return fail(upgrade_refusal(url, response));
  if (error) co_return impl->ended(error);
  co_return WebSocket(std::move(impl));
}

Task<Result<WebSocket>> accept_websocket(Connection connection, const Headers& request, const Headers& response) {
  auto impl = std::make_unique<WebSocket::Impl>(std::move(connection));
  impl->stream.set_option(websocket::stream_base::decorator([response](websocket::response_type& handshake) {
    handshake.set("Server", "drover");
    for (const auto& [name, value] : response) handshake.set(name, value);
  }));
  websocket::request_type asked(boost::beast::http::verb::get, "/", 11);
  for (const auto& [name, value] : request) asked.insert(name, value);
  const auto error = co_await impl->run([&](Completion done) { impl->stream.async_accept(asked, std::move(done)); });
  if (error) co_return impl->ended(error);
  co_return WebSocket(std::move(impl));
}

}  // namespace drover::net
