sources = files(
  'drain.cpp',
  'journal.cpp',
  'memory.cpp',
  'process.cpp',
  'systemd.cpp',
)
