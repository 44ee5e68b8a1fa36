// Asio's non-template code, compiled once instead of in every file.
#include <utility>

#include <boost/asio/impl/src.hpp>
