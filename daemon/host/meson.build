sources = files(
  'process.cpp',
  'systemd.cpp',
)
