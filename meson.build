project('drover', 'cpp',
  version: '0.2.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'warning_level=2', 'werror=true', 'b_pie=true'])

cxx = meson.get_compiler('cpp')
if cxx.get_id() == 'gcc' and cxx.version().version_compare('<14')
  error('GCC before 14 miscompiles coroutines: a temporary aggregate in a co_await expression is freed twice, ' +
        'with no warning. Use clang 19 or GCC 14 (scripts/build does).')
endif

add_project_arguments(
  '-DBOOST_ASIO_SEPARATE_COMPILATION', '-DBOOST_BEAST_SEPARATE_COMPILATION', '-DBOOST_ASIO_NO_DEPRECATED',
  '-DFMT_HEADER_ONLY', '-D_GLIBCXX_ASSERTIONS',
  '-Wshadow', '-Wnon-virtual-dtor', '-Wimplicit-fallthrough',
  # Designated initialisers leave members at their defaults on purpose.
  '-Wno-missing-field-initializers',
  # libstdc++ 12 calls a deprecated function of its own in std::stable_sort, and clang reports it.
  '-Wno-deprecated-declarations',
  '-fstack-protector-strong', '-ffunction-sections', '-fdata-sections',
  language: 'cpp')
# The fuzzers steer by these counters, and so need no build of their own.
if get_option('b_sanitize') != 'none' and cxx.get_id() == 'clang'
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'cpp')
endif
add_project_link_arguments('-static-libstdc++', '-Wl,--gc-sections', '-Wl,-z,relro,-z,now', language: 'cpp')

# The hub hands the agent to hosts that have nothing installed, so all is linked in but what a systemd host with curl
# has already: glibc, libgcc, libsystemd and OpenSSL. Asio, Beast, fmt, CLI11 and tl::expected are headers.
libraries = [
  dependency('threads'),
  dependency('boost', version: '>=1.81', modules: ['json', 'url', 'container'], static: true, include_type: 'system'),
  dependency('openssl', version: '>=3.0'),
  dependency('libsystemd', version: '>=239'),
]
foreach name : ['yaml-cpp', 're2', 'archive', 'z', 'zstd', 'bz2', 'lz4', 'sqlite3']
  libraries += cxx.find_library(name, static: true)
endforeach
includes = include_directories('.', 'daemon')

# Each part: its name, its folder, and the parts that it includes. Its folder's meson.build sets `sources`.
parts = [
  ['base', 'daemon/base', []],
  ['model', 'daemon/model', ['base']],
  ['plans', 'plans', ['base', 'model']],
  ['net', 'daemon/net', ['base', 'model']],
  ['kube', 'daemon/kube', ['base', 'model', 'net']],
  ['host', 'daemon/host', ['base', 'model']],
  ['progress', 'daemon/progress', ['base', 'model', 'host']],
  ['image', 'daemon/image', ['base', 'model', 'net', 'host']],
  ['node', 'daemon/node', ['base', 'model', 'net']],
  ['rancher', 'daemon/rancher', ['base', 'model', 'plans', 'net', 'kube', 'node']],
  ['install', 'daemon/install', ['base', 'model', 'plans', 'net', 'kube', 'host', 'progress', 'node', 'rancher']],
  ['diagnose', 'daemon/diagnose', ['base', 'model', 'plans', 'net', 'kube', 'host', 'progress', 'node', 'rancher']],
  ['fix', 'daemon/fix', ['base', 'model', 'plans', 'net', 'kube', 'host', 'node', 'diagnose']],
  ['sources', 'daemon/agent/sources', ['base', 'model', 'plans', 'net', 'host', 'progress', 'node', 'rancher']],
  ['apply', 'daemon/agent/plans', ['base', 'model', 'plans', 'net', 'host', 'image', 'node']],
  ['snapshots', 'daemon/agent/snapshots', ['base', 'model', 'plans', 'net', 'host', 'diagnose']],
  ['actions', 'daemon/agent/actions',
    ['base', 'model', 'plans', 'net', 'kube', 'host', 'node', 'install', 'diagnose', 'fix', 'apply', 'snapshots']],
  ['agent', 'daemon/agent',
    ['base', 'model', 'plans', 'net', 'kube', 'host', 'progress', 'node', 'rancher', 'install', 'diagnose', 'sources',
     'apply', 'snapshots', 'actions']],
  ['hub', 'daemon/hub', ['base', 'model', 'plans', 'net']],
  ['airgap', 'daemon/airgap', ['base', 'model', 'plans', 'net', 'hub']],
]
fs = import('fs')
linked = {}
foreach part : parts
  subdir(part[1])
  used = []
  foreach name : part[2]
    used += linked[name]
  endforeach
  linked += {part[0]: static_library('drover-' + part[0], sources, link_with: used, include_directories: includes,
    dependencies: libraries)}
endforeach

subdir('daemon/cli')
programs = {
  'drover': executable('drover', drover_commands,
    link_with: [cli_common, linked['agent'], linked['install'], linked['fix']],
    include_directories: includes, dependencies: libraries, install: true),
  'drover-hub': executable('drover-hub', hub_commands,
    link_with: [cli_common, linked['hub'], linked['airgap'], linked['rancher']],
    include_directories: includes, dependencies: libraries, install: true),
}
subdir('packaging')

subdir('tests/bench')
if get_option('tests')
  subdir('tests/unit')
  subdir('tests/fuzz')
endif
