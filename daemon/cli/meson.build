cli_common = static_library('cli', files(
    'common/command.cpp',
    'common/output.cpp',
    'common/reference.cpp',
    'common/role_flags.cpp',
  ),
  include_directories: includes, dependencies: libraries)

drover_commands = files(
  'agent/apply.cpp',
  'agent/bundle.cpp',
  'agent/check.cpp',
  'agent/events.cpp',
  'agent/explain.cpp',
  'agent/main.cpp',
  'agent/plan.cpp',
  'agent/plan_check.cpp',
  'agent/plan_diff.cpp',
  'agent/plan_render.cpp',
  'agent/release.cpp',
  'agent/report.cpp',
  'agent/run.cpp',
  'agent/status.cpp',
  'agent/upgrade.cpp',
  'agent/validate_config.cpp',
  'agent/validate_connection.cpp',
  'agent/waiting.cpp',
  'agent/why.cpp',
)

hub_commands = files(
  'hub/airgap.cpp',
  'hub/apply.cpp',
  'hub/client.cpp',
  'hub/events.cpp',
  'hub/kubeconfig.cpp',
  'hub/main.cpp',
  'hub/node.cpp',
  'hub/node_text.cpp',
  'hub/nodes.cpp',
  'hub/pause.cpp',
  'hub/serve.cpp',
  'hub/token.cpp',
)
