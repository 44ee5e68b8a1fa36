sources = files(
  'journal_sink.cpp',
  'lane.cpp',
  'spool.cpp',
  'stored.cpp',
  'tracker.cpp',
)
