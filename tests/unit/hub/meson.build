sources = files(
  'history_clock_test.cpp',
  'hub_test.cpp',
  'large_plans_test.cpp',
)
