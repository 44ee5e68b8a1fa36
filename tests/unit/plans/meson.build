sources = files(
  'cluster_test.cpp',
  'format_test.cpp',
  'guards_test.cpp',
  'merge_test.cpp',
  'render_test.cpp',
  'rollout_test.cpp',
)
