# Each prints one line of JSON, and is built only when asked for.
render_bench = executable('render-bench', 'render_bench.cpp', link_with: linked['plans'],
  include_directories: includes, dependencies: libraries, build_by_default: false)
fleet_load = executable('fleet-load', 'fleet_load.cpp', link_with: linked['net'],
  include_directories: includes, dependencies: libraries, build_by_default: false)
alias_target('benchmarks', render_bench, fleet_load)
