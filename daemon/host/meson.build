sources = files(
  'drain.cpp',
  'journal.cpp',
  'process.cpp',
  'systemd.cpp',
)
