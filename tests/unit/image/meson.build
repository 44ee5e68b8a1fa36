sources = files(
  'archives.cpp',
  'extractor_test.cpp',
  'settings_test.cpp',
  'stage_test.cpp',
)
