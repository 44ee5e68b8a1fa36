cli_common = static_library('cli', files(
    'common/command.cpp',
    'common/output.cpp',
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
  'agent/release.cpp',
  'agent/report.cpp',
  'agent/run.cpp',
  'agent/status.cpp',
  'agent/validate_config.cpp',
  'agent/validate_connection.cpp',
  'agent/waiting.cpp',
  'agent/why.cpp',
)

hub_commands = files(
  'hub/main.cpp',
)
