sources = files(
  'format/plan.cpp',
  'format/status.cpp',
  'rollout/rollout.cpp',
)
