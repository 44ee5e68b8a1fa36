// Beast's non-template code, compiled once.
#include <utility>

#include <boost/beast/src.hpp>
