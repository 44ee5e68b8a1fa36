sources = files(
  'http_test.cpp',
  'loopback.cpp',
  'poller_test.cpp',
  'sockets_test.cpp',
  'url_test.cpp',
)
