sources = files(
  'agent_test.cpp',
)
