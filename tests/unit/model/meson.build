sources = files(
  'catalogue_test.cpp',
  'stream_test.cpp',
)
