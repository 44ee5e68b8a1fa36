sources = files(
  'connection.cpp',
  'folder_watch.cpp',
  'go_encoding.cpp',
  'hub.cpp',
  'local.cpp',
  'plan_secret.cpp',
  'rancher.cpp',
  'secret_client.cpp',
  'secret_delivery.cpp',
  'secret_status.cpp',
  'secret_write.cpp',
)
