# What `meson install` adds to the two programs. systemd looks under /usr/local as well as under /usr.
bin = get_option('prefix') / get_option('bindir')
data = get_option('datadir')
source = meson.project_source_root()
references = []

foreach name, program : programs
  configure_file(input: source / 'systemd' / name + '.service', output: name + '.service', capture: true,
    command: ['sed', '-E', 's|^ExecStart=(/usr/bin/)?|ExecStart=' + bin + '/|', '@INPUT@'],
    install_dir: 'lib/systemd/system')
  if meson.can_run_host_binaries()
    foreach kind, place : {
      'man': [get_option('mandir') / 'man1', name + '.1'],
      'bash': [data / 'bash-completion/completions', name],
      'zsh': [data / 'zsh/site-functions', '_' + name],
    }
      references += custom_target(name + '-' + kind, output: place[1], command: [program, 'generate', kind],
        capture: true, install: true, install_dir: place[0])
    endforeach
  endif
endforeach
if references.length() > 0
  alias_target('references', references)
endif

install_data(source / 'systemd/drover.catalog', install_dir: 'lib/systemd/catalog')
install_data(source / 'systemd/drover-hub.sysusers', rename: 'drover-hub.conf', install_dir: 'lib/sysusers.d')
install_data(source / 'LICENSE', install_dir: data / 'doc/drover')
meson.add_install_script('after-install')
