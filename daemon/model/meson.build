sources = files(
  'catalogue.cpp',
  'catalogue_host.cpp',
  'catalogue_joining.cpp',
  'catalogue_node.cpp',
  'catalogue_plan.cpp',
  'catalogue_runtime.cpp',
  'catalogue_text.cpp',
  'event.cpp',
  'finding.cpp',
  'messages.cpp',
  'node_spec.cpp',
  'node_state.cpp',
)
