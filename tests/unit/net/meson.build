sources = files(
  'http_test.cpp',
  'loopback.cpp',
  'sockets_test.cpp',
  'url_test.cpp',
)
