prefix = get_option('prefix')
datadir = get_option('datadir')
docdir = datadir / 'doc' / 'plainfs'
places = {'VERSION': meson.project_version(), 'BINDIR': prefix / get_option('bindir'), 'DOCDIR': prefix / docdir}

# For its user units, systemd searches lib/ under the system's prefixes and share/ under any.
unitdir = (prefix in ['/usr', '/usr/local'] ? 'lib' : datadir) / 'systemd' / 'user'

templates = {
  'plainfs.1.in': get_option('mandir') / 'man1',
  'plainfs@.service.in': unitdir,
  'desktop/plainfs-browse.1.in': get_option('mandir') / 'man1',
  'desktop/plainfs-unmount.desktop.in': datadir / 'applications',
  'desktop/zz-plainfs-browse.desktop.in': datadir / 'applications',
}
foreach template, folder : templates
  configure_file(input: template, output: '@BASENAME@', configuration: places, install_dir: folder)
endforeach

# Debian's zsh does not search /usr/share/zsh/site-functions.
zshdir = prefix == '/usr' and import('fs').exists('/etc/debian_version') ? 'vendor-completions' : 'site-functions'
install_data('completions/_plainfs', install_dir: datadir / 'zsh' / zshdir)
install_data('completions/plainfs.bash', rename: 'plainfs', install_dir: datadir / 'bash-completion' / 'completions')
install_data('completions/plainfs.fish', install_dir: datadir / 'fish' / 'vendor_completions.d')

install_subdir('../docs', install_dir: docdir)
install_data('../README.md', '../CHANGELOG.md', '../CONTRIBUTING.md', install_dir: docdir)

subdir('desktop')
