sources = files(
  'admin.cpp',
  'admin_cluster.cpp',
  'admin_nodes.cpp',
  'airgap_folder.cpp',
  'airgap_pack.cpp',
  'artifacts.cpp',
  'backup.cpp',
  'conductor.cpp',
  'database.cpp',
  'enrolment.cpp',
  'event_log.cpp',
  'fleet.cpp',
  'history.cpp',
  'history_clock.cpp',
  'identity.cpp',
  'installer.cpp',
  'live_nodes.cpp',
  'log.cpp',
  'metrics.cpp',
  'node.cpp',
  'notices.cpp',
  'overview.cpp',
  'planner.cpp',
  'rancher_fleet.cpp',
  'rancher_nodes.cpp',
  'routes.cpp',
  'serve.cpp',
  'store.cpp',
  'stream.cpp',
  'tokens.cpp',
  'viewers.cpp',
  'views.cpp',
)
sources += configure_file(input: 'install_script.cpp.in', output: 'install_script.cpp',
  configuration: {'SCRIPT': fs.read(meson.project_source_root() / 'scripts/install.sh')})

page_files = []
foreach name : ['index.html', 'page.css', 'detail.js', 'dom.js', 'fleet.js', 'page.js']
  page_files += 'PageFile{"' + name + '", R"page_file(' + fs.read('page' / name) + ')page_file"},'
endforeach
sources += configure_file(input: 'page.cpp.in', output: 'page.cpp', configuration: {'FILES': '\n'.join(page_files)})
