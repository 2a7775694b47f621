# Build it from the tarball that `meson dist` writes: rpmbuild -tb plainfs-VERSION.tar.xz
Name:           plainfs
Version:        0.2.0
Release:        1%{?dist}
Summary:        FUSE filesystem that shows archives as plain files
License:        MIT
Source0:        %{name}-%{version}.tar.xz

BuildRequires:  gcc >= 16 meson >= 1.0 bzip2-devel snappy-devel
BuildRequires:  pkgconfig(fuse3) >= 3.14 pkgconfig(glib-2.0) >= 2.72 pkgconfig(gio-2.0)
BuildRequires:  pkgconfig(jansson) pkgconfig(libarchive) pkgconfig(libseccomp) pkgconfig(libxxhash)
BuildRequires:  pkgconfig(sqlite3) pkgconfig(libdeflate) pkgconfig(zlib) pkgconfig(libisal) pkgconfig(liblz4)
BuildRequires:  pkgconfig(liblzma) pkgconfig(libzstd) pkgconfig(libbrotlidec) pkgconfig(nettle)
Requires:       fuse3
Recommends:     attr
Suggests:       zenity

%description
plainfs mounts a read-only view of a folder in which compressed files are
decoded and archives are folders, so that grep, Spark and file managers read
them in place. A damaged file shows as empty and affects nothing else.

%prep
%autosetup

%build
%set_build_flags
meson setup build --prefix=%{_prefix} --buildtype=plain -Dauto_features=enabled -Dtests=disabled
meson compile -C build

%install
meson install -C build --destdir=%{buildroot}

%files
%license LICENSE
%{_bindir}/plainfs
%{_bindir}/plainfs-browse
%{_prefix}/lib/systemd/user/plainfs@.service
%{_datadir}/applications/*plainfs*.desktop
%{_datadir}/bash-completion/completions/plainfs
%{_datadir}/fish/vendor_completions.d/plainfs.fish
%{_datadir}/zsh/*/_plainfs
%{_mandir}/man1/plainfs*.1*
%doc %{_datadir}/doc/plainfs
