sources = files(
  'task_test.cpp',
)
