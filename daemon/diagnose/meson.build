sources = files(
  'logs/scan.cpp',
)
