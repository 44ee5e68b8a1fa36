sources = files(
  'cluster_requests.cpp',
)
