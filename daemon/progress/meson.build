sources = files(
  'journal_queue.cpp',
  'journal_sink.cpp',
  'lane.cpp',
  'spool.cpp',
  'stored.cpp',
  'tracker.cpp',
)
