sources = files(
  'catalogue_test.cpp',
)
