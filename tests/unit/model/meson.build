sources = files(
  'catalogue_test.cpp',
  'remedy_safety_test.cpp',
  'remedy_test.cpp',
  'requests_test.cpp',
  'story_test.cpp',
  'stream_test.cpp',
)
