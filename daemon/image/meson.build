sources = files(
  'beneath.cpp',
  'extractor.cpp',
  'tar_reader.cpp',
  'unpack.cpp',
)
