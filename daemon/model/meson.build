sources = files(
  'catalogue.cpp',
  'event.cpp',
  'finding.cpp',
  'messages.cpp',
  'node_spec.cpp',
  'node_state.cpp',
)
