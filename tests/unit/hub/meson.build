sources = files(
  'hub_test.cpp',
)
