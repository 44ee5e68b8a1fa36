sources = files(
  'spool_test.cpp',
)
