sources = files(
  'journal.cpp',
  'process.cpp',
  'systemd.cpp',
)
