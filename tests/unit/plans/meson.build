sources = files(
  'format_test.cpp',
)
