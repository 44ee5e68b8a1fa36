sources = files(
  'log_ranking_test.cpp',
  'log_scanner_test.cpp',
  'log_signatures_test.cpp',
)
