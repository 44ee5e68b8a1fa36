sources = files(
  'record_test.cpp',
  'steps_test.cpp',
)
