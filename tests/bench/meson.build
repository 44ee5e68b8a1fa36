# Each prints one line of JSON, and is built only when asked for.
executable('render-bench', 'render_bench.cpp', link_with: linked['plans'],
  include_directories: includes, dependencies: libraries, build_by_default: false)
