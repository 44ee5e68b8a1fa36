sources = files(
  'fields.cpp',
  'settings.cpp',
  'stock_config.cpp',
  'upgrade.cpp',
)
